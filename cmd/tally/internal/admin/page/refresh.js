// @ts-check
// Replaces the page's content with a fresh copy, so that the server does all rendering and escaping.

const intervalMs = 2000;
const timeoutMs = 4000;

/** @returns {Promise<HTMLElement>} */
async function fetchContent() {
  const response = await fetch(location.pathname, { signal: AbortSignal.timeout(timeoutMs) });
  const content = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
  if (!response.ok || !content) {
    throw new Error(`not the status page: HTTP ${response.status}`);
  }
  return content;
}

/** @returns {Promise<void>} */
async function refresh() {
  const content = await fetchContent().catch(() => null);
  document.getElementById("silent")?.toggleAttribute("hidden", content !== null);
  // Replacing would drop a selection that someone is about to copy.
  if (content && !document.getSelection()?.toString()) {
    document.querySelector("main")?.replaceWith(content);
  }
  setTimeout(refresh, intervalMs);
}

setTimeout(refresh, intervalMs);
