// Waiting out a lost connection, and saying so.

const RETRY_MS = 1000;
const TRIES = 3; // of a request that breaks off although the service answers others

const notice = document.getElementById("offline");
let waiting = 0;

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export const unreachable = () =>
  Object.assign(new Error("The service cannot be reached, or broke off the request."), {
    code: "unreachable",
  });

const reachable = () =>
  fetch("healthz").then(
    ({ status }) => status < 500,
    () => false,
  );

/** Resolves once the service answers, to whether it was away. */
async function reconnected(signal) {
  if (await reachable()) return false;
  notice.hidden = !++waiting;
  try {
    do {
      await pause(RETRY_MS);
      signal?.throwIfAborted();
    } while (!(await reachable()));
    return true;
  } finally {
    notice.hidden = !--waiting;
  }
}

/** Make a request that is safe to repeat, again after each loss of the connection. */
export async function patiently(request, signal) {
  for (let broken = 0; ;) {
    try {
      return await request();
    } catch (error) {
      if (error.code !== "unreachable") throw error;
      if (!(await reconnected(signal)) && ++broken === TRIES) throw error;
    }
  }
}
