// apx loads this file into OpenCode as a plugin. `opencode run` prints neither its retries nor what its sub-agents
// spend, so this adds them to its output. It prints no prompt, header or request body.
import path from "node:path"

function print(type, sessionID, fields) {
  process.stdout.write(JSON.stringify({ type, sessionID, ...fields }) + "\n")
}

export const Companion = async ({ directory }, { readDirs = [], startupEnv = [] } = {}) => {
  // These were for OpenCode's own start, and must not reach the commands that the model runs.
  for (const name of startupEnv) delete process.env[name]
  const retrying = new Set()

  return {
    async event({ event: { type, properties } }) {
      const { sessionID, status, part } = properties ?? {}
      if (type === "session.status" && status.type === "retry") {
        retrying.add(sessionID)
        const retry = { message: status.message, reason: status.action?.reason, next: status.next, waitMs: Math.round(status.next - Date.now()) }
        print("apx_retry", sessionID, { retry })
      }
      if (type !== "message.part.updated") return
      if (part.type === "step-start" && retrying.delete(part.sessionID)) print("apx_answering", part.sessionID)
      if (part.type === "step-finish") print("apx_usage", part.sessionID, { part: { tokens: part.tokens, cost: part.cost } })
    },

    // OpenCode checks the edit rules against the file that a patch moves, but not against where it goes.
    async "tool.execute.before"({ tool }, { args }) {
      if (tool !== "apply_patch") return
      for (const [, target] of String(args.patchText).matchAll(/\*\*\* Move to:([^\n]*)/g)) {
        const file = path.resolve(directory, target.trim())
        if (readDirs.some((dir) => file.startsWith(dir + path.sep))) {
          throw new Error(`There is a rule which prevents you from writing to ${file}`)
        }
      }
    },
  }
}
