// Sign-up handler for a site that has its own users table and claims each name in dibs.
import { randomUUID } from 'node:crypto';

/** Keep the unique index on `name`: it also constrains writes that bypass dibs. */
export const schema = `CREATE TABLE IF NOT EXISTS users (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  name text NOT NULL UNIQUE,
  email text NOT NULL UNIQUE
)`;

const UNIQUE_VIOLATION = '23505';

/**
 * @typedef {{status: number, body: object}} Reply
 * @typedef {(method: string, path: string, body?: object) => Promise<Reply>} Dibs
 */

/**
 * Returns a client for the owner routes. They are idempotent, so a failed request is retried.
 * @param {string} url
 * @param {string} token
 * @returns {Dibs}
 */
export function createDibsClient(url, token) {
  return async (method, path, body) => {
    for (let attempt = 1; ; attempt++) {
      try {
        const reply = await fetch(`${url}/v1/owners/${path}`, {
          method,
          headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
          body: JSON.stringify(body),
          signal: AbortSignal.timeout(10_000),
        });
        const text = await reply.text();
        if (reply.ok || [404, 409, 422].includes(reply.status)) {
          return { status: reply.status, body: text ? JSON.parse(text) : {} };
        }
        throw new Error(`dibs returned status ${reply.status}: ${text}`);
      } catch (error) {
        if (attempt === 3) throw error;
      }
    }
  };
}

/**
 * Holds the name, inserts the user, then claims the name. A failure rolls back all steps.
 * @param {import('pg').Pool} database
 * @param {Dibs} dibs
 * @param {{name: string, email: string}} form
 * @returns {Promise<Reply>}
 */
export async function signUp(database, dibs, form) {
  // The user has no id yet, so the hold belongs to a temporary one.
  const temporaryOwner = `signup-${randomUUID()}`;
  const hold = await dibs('PUT', `${temporaryOwner}/hold`, { name: form.name });
  if (hold.status !== 200) return hold;
  const { name } = /** @type {{name: string}} */ (hold.body);

  /** @type {string | undefined} */
  let id;
  const rollBack = async () => {
    // Delete the row first: if the rollback then fails, the name stays taken instead of wrongly free.
    if (id) await database.query('DELETE FROM users WHERE id = $1', [id]);
    if (id) await dibs('DELETE', `${id}?forget=1`);
    await dibs('DELETE', `${temporaryOwner}?forget=1`);
  };

  try {
    const insert = 'INSERT INTO users (name, email) VALUES ($1, $2) RETURNING id';
    id = (await database.query(insert, [name, form.email])).rows[0].id;
    const claim = await dibs('PUT', `${id}`, { name, from: temporaryOwner });
    if (claim.status < 300) return { status: 201, body: { id, name } };
    await rollBack();
    return claim;
  } catch (error) {
    await rollBack();
    if (/** @type {{code?: string}} */ (error).code !== UNIQUE_VIOLATION) throw error;
    return { status: 409, body: { detail: 'That name or e-mail address is in use.' } };
  }
}
