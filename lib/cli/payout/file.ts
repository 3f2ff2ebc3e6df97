import type { BatchInput } from '../../client/index.ts';
import { isAddress } from '../../core/address.ts';
import { MEMO_TYPES } from '../../core/memo.ts';
import { holdsSecret } from '../../core/secrets.ts';
import { MAX_BATCH_ROWS } from '../../kinds/batch.ts';
import { CommandError } from '../exit.ts';
import { readText } from '../files.ts';
import { BadCell, type DecimalMark, type Notation, readAmount, readId, showPoint } from './cells.ts';
import { readSheet, type SheetRow } from './sheet.ts';

type Payment = BatchInput['payments'][number];
type MemoType = NonNullable<Payment['memo']>['type'];

export interface Row {
  line: number;
  payment: Payment;
}

export interface LineFault {
  line: number;
  detail: string;
}

export interface PayoutFile {
  rows: Row[];
  faults: LineFault[];
  ignored: string[];
}

export interface Defaults {
  asset: string | undefined;
  memoType: MemoType;
  mark: DecimalMark | undefined;
}

/** An address in another case, cut short, or broken by a space. */
const NEARLY_ADDRESS = /^[GMC][A-D][A-Z\d]*(?:\s*(?:…|\.{3})\s*[A-Z\d]*|(?:\s?[A-Z\d]){38,})$/i;

function memoOf({ memo, memo_type: given }: SheetRow['cells'], { memoType }: Defaults): Payment['memo'] {
  if (memo === undefined) return undefined;
  const name = given?.toLowerCase().replace(/^memo[_ ]?/, '') ?? memoType;
  const type = MEMO_TYPES.find((each) => each === name);
  if (!type) throw new BadCell(`memo_type: must be one of ${MEMO_TYPES.join(', ')}.`);
  return { type, value: readId('memo', memo) };
}

function paymentOf({ cells, fault }: SheetRow, defaults: Defaults, notation: Notation): Payment {
  const { destination, amount, asset = defaults.asset, reference, reason } = cells;
  if (Object.values(cells).some((cell) => cell && holdsSecret(cell)))
    throw new BadCell('It has what looks like a secret key or seed phrase. Remove it: Purser takes none.');
  if (fault) throw new BadCell(fault);
  if (destination === undefined)
    throw new BadCell('destination: is empty. Remove any row that is no payment, such as a total.');
  if (!isAddress(destination) && NEARLY_ADDRESS.test(destination.slice(0, 100)))
    throw new BadCell('destination: is an address that was mistyped, cut short or changed. Copy it again.');
  if (amount === undefined)
    throw new BadCell('amount: is empty. Remove any row that is no payment, such as a note.');
  if (asset === undefined)
    throw new BadCell('asset: is not given, and the agent has several. Add the column, or --asset.');
  return {
    destination,
    asset,
    amount: readAmount(amount, asset, notation),
    memo: memoOf(cells, defaults),
    reference: reference && readId('reference', reference),
    reason,
  };
}

/** Its rows, and what is wrong with those that cannot be read. The server judges the rest. */
export async function readPayoutFile(path: string, defaults: Defaults): Promise<PayoutFile> {
  if (/\.(?:xls[xmb]?|ods|numbers)$/i.test(path))
    throw new CommandError(`${path}: is a workbook. Save its sheet as "CSV UTF-8".`);
  const sheet = readSheet(path, await readText(path));
  if (sheet.rows.length === 0) throw new CommandError(`${path}: has no payments.`);
  if (sheet.rows.length > MAX_BATCH_ROWS)
    throw new CommandError(`${path}: has more than ${MAX_BATCH_ROWS} payments. Split it.`);
  const showsPoint = showPoint(sheet.rows.flatMap(({ cells }) => cells.amount ?? []));
  const file: PayoutFile = { rows: [], faults: [], ignored: sheet.ignored };
  for (const row of sheet.rows) {
    try {
      file.rows.push({ line: row.line, payment: paymentOf(row, defaults, { ...defaults, showsPoint }) });
    } catch (error) {
      if (!(error instanceof BadCell)) throw error;
      file.faults.push({ line: row.line, detail: error.message });
    }
  }
  return file;
}
