// A page's state lives in its address, so that a reload, a link and the back button keep it.

export function here() {
  const [path, ...query] = location.hash.split("?");
  return { path: path || "#/runs", query: new URLSearchParams(query.join("?")) };
}

/** One field of the address. Setting it adds no step to the browser's history. */
export function setting(name, usual = "") {
  return {
    get: () => here().query.get(name) ?? usual,
    all: () => here().query.getAll(name),
    set(...values) {
      const { path, query } = here();
      query.delete(name);
      for (const value of values) if (value !== usual) query.append(name, value);
      history.replaceState(history.state, "", query.size ? `${path}?${query}` : path);
    },
  };
}

/** The same for what no address can repeat, such as a view of dropped files. */
export function passingSetting(value = "") {
  return { get: () => value, set: (given) => (value = given) };
}
