// One request as a program that runs as it is, against this server.
//
// It reads every page, unless the request has a Limit: then it reads one, and says so.

// A JSON string is also a valid string in Python and in JavaScript.
const quote = JSON.stringify;
const words = (name) =>
  name
    .replace(/(?<=[a-z])(?=[A-Z])/g, " ")
    .toLowerCase()
    .split(" ");
const SECRET = "minidyn";
const ONE_PAGE = "With a Limit, this reads one page. LastEvaluatedKey says where the next begins.";

const PYTHON = {
  indent: "    ",
  boolean: (value) => (value ? "True" : "False"),
  binary: (base64) => `base64.b64decode(${quote(base64)})`,
};
const JAVASCRIPT = {
  indent: "  ",
  boolean: String,
  binary: (base64) => `Buffer.from(${quote(base64)}, "base64")`,
};

/** A member of a request. One with several placeholders gets a line for each. */
function literal(value, language, nested = false) {
  if (typeof value === "boolean") return language.boolean(value);
  if (typeof value !== "object") return quote(value);
  const entries = Object.entries(value).map(
    ([key, each]) =>
      `${quote(key)}: ${key === "B" ? language.binary(each) : literal(each, language, true)}`,
  );
  if (nested || entries.length === 1) return `{${entries[0]}}`;
  const { indent } = language;
  return `{\n${entries.map((entry) => `${indent}${indent}${entry},\n`).join("")}${indent}}`;
}

const hasBinary = (request) =>
  Object.values(request.ExpressionAttributeValues ?? {}).some((v) => "B" in v);

function boto3({ operation, request }, { endpoint, region, accessKey }) {
  const members = Object.entries(request).map(
    ([name, value]) => `    ${name}=${literal(value, PYTHON)},`,
  );
  const [method, call] = [words(operation).join("_"), `(\n${members.join("\n")}\n)`];
  const read = request.Limit
    ? `# ${ONE_PAGE}\nresponse = client.${method}${call}\nprint(response["Items"])`
    : `pages = client.get_paginator("${method}").paginate${call}\nprint([item for page in pages for item in page["Items"]])`;
  return `${hasBinary(request) ? "import base64\n\n" : ""}import boto3

client = boto3.client(
    "dynamodb",
    endpoint_url=${quote(endpoint)},
    region_name=${quote(region)},
    aws_access_key_id=${quote(accessKey)},
    aws_secret_access_key=${quote(SECRET)},
)
${read}
`;
}

const shellWord = (text) =>
  /^[\w.:/-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

function option(name, value) {
  const flag = words(name).join("-");
  if (typeof value === "boolean") return value ? `--${flag}` : `--no-${flag}`;
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return `--${flag}${text.startsWith("-") ? "=" : " "}${shellWord(text)}`;
}

function cli({ operation, request }, { endpoint, region, accessKey }) {
  const members = { EndpointUrl: endpoint, Region: region, ...request };
  if (request.Limit) members.Paginate = false;
  const lines = [
    `aws dynamodb ${words(operation).join("-")}`,
    ...Object.entries(members).map(([name, value]) => `  ${option(name, value)}`),
  ];
  const note = hasBinary(request)
    ? "# Needs version 2 of the AWS CLI, which reads binary values as base64.\n"
    : "";
  const credentials = `AWS_ACCESS_KEY_ID=${shellWord(accessKey)} AWS_SECRET_ACCESS_KEY=${SECRET}`;
  const paging = request.Limit ? `# ${ONE_PAGE}\n` : "";
  return `${note}${paging}${[credentials, ...lines].join(" \\\n")}\n`;
}

function javascript({ operation, request }, { endpoint, region, accessKey }) {
  const members = Object.entries(request).map(
    ([name, value]) => `  ${name}: ${literal(value, JAVASCRIPT)},`,
  );
  const input = `{\n${members.join("\n")}\n}`;
  const imported = request.Limit ? `${operation}Command` : `paginate${operation}`;
  const read = request.Limit
    ? `// ${ONE_PAGE}
const command = new ${imported}(${input});
client.send(command).then(({ Items }) => console.log(JSON.stringify(Items, null, 2)));`
    : `const pages = ${imported}({ client }, ${input});
(async () => {
  const items = [];
  for await (const page of pages) items.push(...page.Items);
  console.log(JSON.stringify(items, null, 2));
})();`;
  return `const { DynamoDBClient, ${imported} } = require("@aws-sdk/client-dynamodb");

const client = new DynamoDBClient({
  endpoint: ${quote(endpoint)},
  region: ${quote(region)},
  credentials: { accessKeyId: ${quote(accessKey)}, secretAccessKey: ${quote(SECRET)} },
});
${read}
`;
}

export const SNIPPETS = { boto3, "AWS CLI": cli, JavaScript: javascript };
