/** What the server of `natgrad demo` offers beside the usual routes. */

/** Each scene's title and a way to change its mixing, by the id of its learner. Empty on any other server. */
export async function findScenes(server) {
  async function ask(path, method = "GET") {
    const response = await fetch(new URL(path, server), { method });
    if (!response.ok) throw new Error(`the server answered with HTTP ${response.status}`);
    return response;
  }
  // Simply trying the route would leave an error in the console of every other server's page.
  const { paths } = await (await ask("openapi.json")).json();
  const titles = "/demo" in paths ? await (await ask("demo")).json() : {};
  return new Map(
    Object.entries(titles).map(([id, title]) => [
      id,
      { title, remix: () => ask(`demo/${id}/remix`, "POST") },
    ]),
  );
}
