// The public API. The key lives in sessionStorage, so it is this tab's alone.

export const root = new URL("../", import.meta.url);

export const key = {
  get: () => sessionStorage.getItem("key"),
  set: (value) => sessionStorage.setItem("key", value),
  forget: () => sessionStorage.removeItem("key"),
};

export const path = (...segments) => ["v1", ...segments].map(encodeURIComponent).join("/");
export const within = (collection, ...segments) => path("collections", collection, ...segments);

export async function call(method, route, body) {
  const isJson = body && !(body instanceof FormData);
  const headers = { Authorization: `Bearer ${key.get()}`, ...(isJson && { "Content-Type": "application/json" }) };
  const response = await fetch(new URL(route, root), { method, headers, body: isJson ? JSON.stringify(body) : body }).catch(() => {
    throw new Error("The server cannot be reached. Is it running?");
  });
  const content = await response.json().catch(() => null);
  if (response.ok) return content;
  const detail = content?.detail ?? `the server answered ${response.status}`;
  throw Object.assign(new Error(detail[0].toUpperCase() + detail.slice(1)), { status: response.status });
}

export const get = (route, query) => call("GET", query ? `${route}?${new URLSearchParams(query)}` : route);
export const post = (route, body) => call("POST", route, body);

/** Waits for a job, moving a `<progress>` element along, and returns its result. */
export async function result(job, progress) {
  while (job.status === "queued" || job.status === "running") {
    await new Promise((resolve) => setTimeout(resolve, 200));
    job = await get(path("jobs", job.id));
    progress.value = job.progress;
  }
  if (job.status !== "succeeded") throw new Error(job.error?.detail ?? "The job was cancelled.");
  return job.result;
}

/** An address within the console. */
export function link(view, collection, params = {}) {
  const given = Object.entries({ c: collection, ...params }).filter(([, value]) => value);
  return `#/${view}?${new URLSearchParams(given)}`;
}

/** The playground, as a labelled question or a piece of feedback would have searched. */
export const replay = (collection, { query, filter, principals, locales }, why) =>
  link("playground", collection, {
    q: query,
    filter: filter && JSON.stringify(filter),
    as: principals?.join(", "),
    locales: locales?.join(", "),
    why,
  });
