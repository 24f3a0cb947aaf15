// Loaded by a Node server as it starts, through NODE_OPTIONS. Node's clients ignore the proxy variables,
// so this sends each TCP connection to mcprig, with a notice of where it was meant to go.
"use strict";
const dgram = require("dgram");
const net = require("net");

const LOOPBACK = "127.0.0.1";
const [proxyPort, redirectPort, noticePort] = (process.env.MCPRIG_UPSTREAM_PORTS || "").split(" ").map(Number);
const { connect } = net.Socket.prototype;
const { listen } = net.Server.prototype;
const ownPorts = new Set([proxyPort]);
let notices;

function listenAndRemember(...given) {
  this.prependOnceListener("listening", () => ownPorts.add(this.address()?.port));
  return listen.apply(this, given);
}

function connectToMcprig(...given) {
  // net.connect passes its arguments on as one array.
  const [first, second] = Array.isArray(given[0]) ? given[0] : given;
  const callback = given.flat().find((each) => typeof each === "function");
  const options = typeof first === "object" ? first : { port: first, host: typeof second === "string" && second };
  const host = options?.host || "localhost";
  const port = Number(options?.port);
  const isOwn = ownPorts.has(port) && [LOOPBACK, "::1", "localhost"].includes(host);
  if (!port || options.path || isOwn) return connect.apply(this, given);

  this.prependOnceListener("connect", () => {
    notices ??= dgram.createSocket("udp4").on("error", () => {}).bind(0, LOOPBACK).unref();
    notices.send(`${this.localPort} ${host} ${port}`, noticePort, LOOPBACK);
  });
  const redirected = { ...options, host: LOOPBACK, port: redirectPort, family: 4, localAddress: undefined };
  return connect.call(this, redirected, callback);
}

if (redirectPort) {
  net.Server.prototype.listen = listenAndRemember;
  net.Socket.prototype.connect = connectToMcprig;
}
