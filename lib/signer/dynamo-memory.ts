import {
  type AttributeValue,
  ConditionalCheckFailedException,
  DynamoDBClient,
  GetItemCommand,
  PutItemCommand,
  UpdateItemCommand,
} from '@aws-sdk/client-dynamodb';
import type { SignerMemory } from './memory.ts';
import { atMost } from '../core/at-most.ts';

/** As many as the client has sockets. */
const REQUESTS_AT_ONCE = 50;

export function createDynamoClient(): DynamoDBClient {
  return new DynamoDBClient({
    requestHandler: { connectionTimeout: 1000, requestTimeout: 3000, throwOnRequestTimeout: true },
  });
}

const epochSeconds = (date: Date): AttributeValue => ({ N: String(Math.ceil(date.getTime() / 1000)) });

const itemOf = (key: string, value: string, keepUntil?: Date): Record<string, AttributeValue> => ({
  id: { S: key },
  written: { S: value },
  ...(keepUntil && { keepUntil: epochSeconds(keepUntil) }),
});

/** False when the write's condition did not hold. Any other failure is thrown, and nothing is signed. */
async function applied(write: Promise<unknown>): Promise<boolean> {
  try {
    await write;
    return true;
  } catch (error) {
    if (error instanceof ConditionalCheckFailedException) return false;
    throw error;
  }
}

/** The table's key is `id`, and its time to live is `keepUntil`. An item without one stays for good. */
export function createDynamoMemory(client: DynamoDBClient, TableName: string): SignerMemory {
  // A pack asks for hundreds at once, and the client's time-outs would run out while they wait for a socket.
  const inTurn = atMost(REQUESTS_AT_ONCE);

  async function read(key: string): Promise<string | undefined> {
    const get = new GetItemCommand({ TableName, Key: { id: { S: key } }, ConsistentRead: true });
    return (await inTurn(() => client.send(get))).Item?.written?.S;
  }

  return {
    read,
    async writeOnce(key, value, keepUntil) {
      const put = new PutItemCommand({
        TableName,
        Item: itemOf(key, value, keepUntil),
        ConditionExpression: 'attribute_not_exists(id)',
      });
      const kept = (await applied(inTurn(() => client.send(put)))) ? value : await read(key);
      if (kept === undefined) throw new Error(`The signer's memory holds ${key}, but no value for it.`);
      return kept;
    },
    async swap(key, expected, value, keepUntil) {
      const put = new PutItemCommand({
        TableName,
        Item: itemOf(key, value, keepUntil),
        ...(expected === undefined
          ? { ConditionExpression: 'attribute_not_exists(id)' }
          : {
              ConditionExpression: 'written = :expected',
              ExpressionAttributeValues: { ':expected': { S: expected } },
            }),
      });
      return (await applied(inTurn(() => client.send(put)))) ? value : read(key);
    },
    // DynamoDB's numbers are exact to 38 digits. A retry after a lost reply may add twice, which errs safely.
    async addWithin(key, amount, ceiling, keepUntil) {
      if (amount > ceiling) return false;
      const add = new UpdateItemCommand({
        TableName,
        Key: { id: { S: key } },
        UpdateExpression: 'SET keepUntil = :keepUntil ADD stroops :amount',
        ConditionExpression: 'attribute_not_exists(id) OR stroops <= :room',
        ExpressionAttributeValues: {
          ':amount': { N: String(amount) },
          ':room': { N: String(ceiling - amount) },
          ':keepUntil': epochSeconds(keepUntil),
        },
      });
      return applied(inTurn(() => client.send(add)));
    },
  };
}
