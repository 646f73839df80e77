// Loads main.js from Vite's dev server as a page would, and prints it again when the server says to reload.
const address = `127.0.0.1:${process.argv[2]}`;
const load = async () => (await fetch(`http://${address}/main.js`)).text();
const { WebSocket } = await import("ws");

const socket = new WebSocket(`ws://${address}/`, "vite-hmr");
socket.on("message", async (text) => {
  const { type } = JSON.parse(text);
  if (type === "connected" || type === "full-reload") {
    console.log(type, (await load()).split("\n")[0]);
  }
});
