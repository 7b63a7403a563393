// apx loads this file into OpenCode as a plugin. `opencode run` prints neither its model, its retries nor what its sub-agents
// spend, so this adds them to its output. It prints no prompt, header or request body.
// It also carries out the run options that OpenCode has no safe flag for. companion.go describes what it is told.
import fs from "node:fs"
import path from "node:path"

// errors.go reads these. OpenCode retries an error whose words suggest a busy service, so nothing variable goes in them.
const SPENT = "apx: the run's budget is spent"
const NO_IMAGES = "apx: opencode's model takes no images; choose another, or list image in its modalities in opencode.json"
const NO_PRICE = "apx: opencode knows no price for its model, so it cannot keep to a cost; give the model a cost in opencode.json"
const NO_SERVER = "apx: an MCP server did not connect"

// One command and its arguments: plain characters, and quoted text in which the shell expands nothing. "2>&1" names no file.
const SIMPLE_COMMAND = /^(?:[\p{L}\p{N} _.,:/=@%+*?~^[\]{}-]|'[^']*'|"[^"$`\\]*")+(?: 2>&1)?$/u

function print(type, sessionID, fields) {
  process.stdout.write(`${JSON.stringify({ type, sessionID, ...fields })}\n`)
}

// OpenCode checks each command of a line against its rules, but lets any of them write to a file by a redirection.
function checkCommand(command, patterns) {
  const line = String(command).trim()
  const matches = (pattern) => (pattern.endsWith(" *") ? `${line} `.startsWith(pattern.slice(0, -1)) : line === pattern)
  if (!SIMPLE_COMMAND.test(line) || !patterns.some(matches)) {
    throw new Error(`There is a rule which prevents you from running this. Run one of these alone, with no pipe, redirection or $: ${patterns.join(", ")}`)
  }
}

// OpenCode checks the edit rules against the file that a patch moves, but not against where it goes.
function checkPatch(patch, directory, readDirs) {
  for (const [, target] of String(patch).matchAll(/\*\*\* Move to:([^\n]*)/g)) {
    const file = path.resolve(directory, target.trim())
    if (readDirs.some((dir) => file.startsWith(dir + path.sep))) {
      throw new Error(`There is a rule which prevents you from writing to ${file}`)
    }
  }
}

// OpenCode goes on in silence without a server that did not start. Its reason is left out, since it can quote a secret.
async function requireServers(client, names) {
  const { data = {} } = await client.mcp.status()
  const missing = names.filter((name) => data[name]?.status !== "connected")
  if (missing.length === 0) return
  print("apx_servers", undefined, { missing })
  throw new Error(NO_SERVER)
}

export const Companion = async ({ client, directory }, options = {}) => {
  const { readDirs = [], startupEnv = [], commands = [], agent, serversFile, images, maxTurns, maxCost, slash, idFile } = options
  if (idFile) fs.rmSync(idFile, { force: true })
  // These were for OpenCode's own start, and must not reach the commands that the model runs.
  for (const name of startupEnv) delete process.env[name]
  const servers = serversFile ? JSON.parse(fs.readFileSync(serversFile, "utf8")) : {}
  const retrying = new Set()
  let runSession // as opposed to a sub-agent's
  let asked = false
  let turns = 0
  let cost = 0

  function finishStep(part) {
    print("apx_usage", part.sessionID, { part: { tokens: part.tokens, cost: part.cost } })
    if (!asked) return // history that --fork copies
    cost += part.cost
    if (part.sessionID === runSession && part.reason === "tool-calls") turns++
  }

  async function beforeFirstRequest(model) {
    print("apx_model", runSession, { model: `${model.providerID}/${model.id}` })
    if (images && !model.capabilities.input.image) throw new Error(NO_IMAGES)
    if (maxCost && !model.cost?.input && !model.cost?.output) throw new Error(NO_PRICE)
    if (serversFile) await requireServers(client, Object.keys(servers))
  }

  return {
    async config(config) {
      if (serversFile) config.mcp = { ...config.mcp, ...servers }
      if (slash?.model && config.command?.[slash.name]) config.command[slash.name].model = slash.model
      // The shell is opened here and not in the settings, so that it stays shut if this file fails to load.
      if (commands.length > 0) {
        config.agent[agent].permission.bash = Object.fromEntries([["*", "deny"], ...commands.map((pattern) => [pattern, "allow"])])
      }
    },

    async event({ event: { type, properties } }) {
      const { sessionID, status, part } = properties ?? {}
      if (type === "session.status" && status.type === "retry") {
        retrying.add(sessionID)
        const retry = { message: status.message, reason: status.action?.reason, next: status.next, waitMs: Math.round(status.next - Date.now()) }
        print("apx_retry", sessionID, { retry })
      }
      if (type !== "message.part.updated") return
      if (part.type === "step-start" && retrying.delete(part.sessionID)) print("apx_answering", part.sessionID)
      if (part.type === "step-finish") finishStep(part)
    },

    async "command.execute.before"(_, { parts }) {
      if (slash?.systemPromptFile) parts.unshift({ type: "text", text: `${fs.readFileSync(slash.systemPromptFile, "utf8")}\n\n---\n\n` })
    },

    async "chat.message"({ sessionID }) {
      runSession ??= sessionID
    },

    // This comes before each request, and an error keeps the request from being sent.
    async "chat.params"(request) {
      if ((maxTurns && turns >= maxTurns) || (maxCost && cost >= maxCost)) throw new Error(SPENT)
      const isAside = request.agent !== request.message.agent // a title or a summary, perhaps by another model
      if (asked || isAside || request.sessionID !== runSession) return
      asked = true
      await beforeFirstRequest(request.model)
    },

    async "tool.execute.before"({ tool }, { args }) {
      if (tool === "bash" && commands.length > 0) checkCommand(args.command, commands)
      if (tool === "apply_patch") checkPatch(args.patchText, directory, readDirs)
    },
  }
}
