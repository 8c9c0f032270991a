// @ts-check
// An app with no shutdown code at all. /slow takes three seconds.
const http = require("node:http");

/**
 * @param {http.IncomingMessage} request
 * @param {http.ServerResponse} response
 * @returns {void}
 */
function serve(request, response) {
  const slow = request.url === "/slow";
  if (slow) console.log("app: working on a slow request");
  request.resume().on("end", () => setTimeout(() => response.end("finished\n"), slow ? 3000 : 0));
}

http.createServer(serve).listen(Number(process.env.PORT ?? 3000));
