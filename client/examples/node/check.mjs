// node check.mjs PROTO_DIR HOST:PORT ACTUAL GOLDEN streams two files that state their own dtypes.
// It exits as the CLI does. $PRECISION_TLS_CA and $PRECISION_TOKEN are used if they are set.
import { randomUUID } from "node:crypto";
import { createReadStream, readFileSync, statSync } from "node:fs";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import grpc from "@grpc/grpc-js";
import loader from "@grpc/proto-loader";

const [protos, address, actual, golden] = process.argv.slice(2);
const { PRECISION_TLS_CA: ca, PRECISION_TOKEN: token } = process.env;
const definition = loader.loadSync("precision/v1/precision.proto", { includeDirs: [protos], enums: String });
const credentials = ca ? grpc.credentials.createSsl(readFileSync(ca)) : grpc.credentials.createInsecure();
const { PrecisionService } = grpc.loadPackageDefinition(definition).precision.v1;
const client = new PrecisionService(address, credentials, { "grpc.service_config_disable_resolution": 1 });
const metadata = new grpc.Metadata();
if (token) metadata.set("authorization", `Bearer ${token}`);
const requestId = randomUUID();
const deadline = Date.now() + 600_000;
// The release whose protos this is written for. An older server would skip fields in silence.
const release = "0.4";
// The server was busy or stopping, or its reply was cut short.
const retried = ["UNAVAILABLE", "CANCELLED", "UNKNOWN", "INTERNAL"];

function tensor(path) {
  const file = statSync(path, { throwIfNoEntry: false });
  return file?.isFile() ? { origin: path, streamedBytes: file.size } : { origin: path, unavailable: "no such file" };
}

async function* messages() {
  const output = { actual: tensor(actual), golden: tensor(golden) };
  yield { header: { requestId, criteria: { standard: "roundoff" }, outputs: [output] } };
  if (output.actual.unavailable || output.golden.unavailable) return;
  for (const [role, path] of [["ROLE_ACTUAL", actual], ["ROLE_GOLDEN", golden]]) {
    let offset = 0;
    for await (const data of createReadStream(path, { highWaterMark: 1 << 19 })) {
      yield { chunk: { role, offset, data } };
      offset += data.length;
    }
  }
}

async function check(retries = 6, pause = 100) {
  const { error, report, trailer } = await new Promise((resolve) => {
    const call = client.checkStream(metadata, { deadline }, (error, report) =>
      call.once("status", (status) => resolve({ error, report, trailer: status.metadata })),
    );
    // A failed read leaves the stream short, which the server counts as bad input.
    Readable.from(messages()).on("error", () => call.end()).pipe(call);
  });
  if (retried.includes(grpc.status[error?.code]) && retries > 0) {
    await sleep(pause);
    return check(retries - 1, 2 * pause);
  }
  if (error) {
    console.error(error.message);
    return [grpc.status.INVALID_ARGUMENT, grpc.status.RESOURCE_EXHAUSTED].includes(error.code) ? 2 : 3;
  }
  const [version = ""] = trailer.get("precision-version");
  if (version.localeCompare(release, "en", { numeric: true }) < 0) {
    console.error("upgrade the server first");
    return 3;
  }
  for (const result of report.results) console.log(`${result.output} ${result.summary}`);
  return report.verdict === "VERDICT_PASS" ? 0 : 1;
}

process.exitCode = await check();
client.close();
