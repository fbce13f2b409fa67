// Requests to the service. The token travels in a header, so no other site can act as the user.

const KEY = "ruppert-token";

export const session = {
  get token() { return localStorage.getItem(KEY); },
  begin(token) { localStorage.setItem(KEY, token); },
  end() { localStorage.removeItem(KEY); },
};

export class Refusal extends Error {
  constructor(status, body) {
    super(body.detail ?? `The service answered HTTP ${status}.`);
    Object.assign(this, { status, line: body.line });
  }
}

export async function request(path, { token = session.token, ...options } = {}) {
  const headers = { Authorization: `Bearer ${token}`, ...options.headers };
  const response = await fetch(path, { ...options, headers });
  if (!response.ok) throw new Refusal(response.status, await response.json().catch(() => ({})));
  return response;
}

export const json = async (path, options) => (await request(path, options)).json();

export const objectUrl = async (path) => URL.createObjectURL(await (await request(path)).blob());

export async function download(path, name) {
  const link = Object.assign(document.createElement("a"), { download: name });
  link.href = await objectUrl(path);
  link.click();
  URL.revokeObjectURL(link.href);
}
