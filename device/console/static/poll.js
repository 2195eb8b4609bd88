const RETRY_MILLISECONDS = 1000;
const TIMEOUT_MILLISECONDS = 5000;

const sleepFor = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function waitUntilVisible() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

/** Fetch `url` again and again, one request at a time, and only while the page is visible. */
export async function pollUrl(url, intervalMilliseconds, { handleResponse, handleFailure }) {
  for (;;) {
    await sleepFor(intervalMilliseconds);
    await waitUntilVisible();
    try {
      const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MILLISECONDS) });
      if (response.ok) {
        await handleResponse(response);
        continue;
      }
      if (response.status === 401) return location.assign(`/sign-in?next=${encodeURIComponent(location.pathname)}`);
      handleFailure(await response.text());
    } catch {
      handleFailure("the door cannot be reached");
    }
    await sleepFor(RETRY_MILLISECONDS);
  }
}
