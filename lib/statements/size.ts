/** Lambda answers with at most 6 MB, in which the body is one JSON string. */
export const fitsInReply = (body: string): boolean => Buffer.byteLength(JSON.stringify(body)) <= 5_800_000;
