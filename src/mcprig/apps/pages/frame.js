// A host page's end of one app: its frame, which follows the view's height, and the messages both ways.
function mountApp(container, { url, allow, title, tallest, background }, onMessage) {
  const frame = document.createElement("iframe"), origin = new URL(url).origin;
  Object.assign(frame, { src: url, allow, title, height: 400, sandbox: "allow-scripts allow-same-origin allow-forms" });
  frame.style.background = background;
  let wanted = 400;
  const fit = () => (frame.height = Math.max(1, Math.min(Math.ceil(wanted), tallest)));
  addEventListener("message", ({ source, origin: from, data }) => {
    if (source !== frame.contentWindow || from !== origin) return;
    const height = data?.method === "ui/notifications/size-changed" && data.params?.height;
    if (typeof height === "number") wanted = height;
    fit();
    onMessage(data);
  });
  container.append(frame);
  function deliver(message) {
    tallest = message.params?.containerDimensions?.maxHeight ?? tallest; // it changes with the display mode
    fit();
    frame.contentWindow?.postMessage(message, origin);
  }
  return { frame, deliver };
}
