openapi: 3.1.0
info:
  title: apx daemon
  version: "1"
  description: Later releases add routes and keys, and take none away. Ignore keys that you do not know.
servers:
  - url: http://127.0.0.1:7430
security:
  - token: []
  - {cookie: [], key: []}
paths:
  /api/health:
    get:
      summary: Tell that the daemon is up
      security: []
      responses:
        "200":
          description: home_id is the first 16 hex digits of the SHA-256 of the apx home's path.
          content:
            application/json:
              schema:
                type: object
                required: [status, version, uptime_s, home_id]
                properties: {status: {const: ok}, version: {type: string}, uptime_s: {type: integer}, home_id: {type: string}}
  /api/runtimes:
    get:
      summary: List the runtimes' names
      responses:
        "200":
          description: Plugins and variants, whether or not their CLI is installed.
          content:
            application/json:
              schema: {type: object, required: [runtimes], properties: {runtimes: {type: array, items: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/env/detect:
    get:
      summary: See what is installed
      parameters:
        - {$ref: "#/components/parameters/project"}
        - {name: refresh, in: query, schema: {type: boolean}, description: Ask every CLI for its version again.}
      responses:
        "200":
          description: As `apx env detect --json`.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [id, binary, category, installed]
                  properties:
                    id: {type: string}
                    binary: {type: string}
                    plugin: {type: string}
                    plugin_version: {type: string}
                    pin: {enum: [pinned, unpinned, dev, refused]}
                    category: {enum: [runtime, engine, tool]}
                    installed: {type: boolean}
                    path: {type: string}
                    version: {type: string}
                    reason: {type: string}
                    install_hint: {type: string}
                    hint: {type: string, description: In place of install_hint where runtimes.toml names a binary that is not there.}
                    obstacle: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /api/plugins:
    get:
      summary: List the plugins, with their versions and pins
      parameters: [{$ref: "#/components/parameters/project"}]
      responses:
        "200":
          description: As `apx plugin list --json`.
          content:
            application/json:
              schema: {type: array, items: {type: object, required: [id, version, pin, origin, error]}}
        default: {$ref: "#/components/responses/Error"}
  /api/metrics:
    get:
      summary: Prometheus metrics of the runs of the last 24 hours
      responses:
        "200": {description: pools.md lists them., content: {text/plain: {}}}
        default: {$ref: "#/components/responses/Error"}
  /api/usage:
    get:
      summary: Add up runs by day and runtime
      parameters:
        - {name: days, in: query, schema: {type: integer, default: 14, maximum: 366}, description: "Calendar days in the daemon's time zone, with today."}
        - {name: project, in: query, schema: {type: integer}, description: "A project's number. Without it, every project counts."}
        - &plainRepository {name: repository, in: query, schema: {type: string}, description: "An id from GET /api/repositories, in place of any project but 0."}
      responses:
        "200":
          description: runtimes is as `apx usage --json`, for the whole period and within each of days. total is their sum, or null with no run.
          content:
            application/json:
              schema: {type: object, required: [days, runtimes, total, warnings]}
        default: {$ref: "#/components/responses/Error"}
  /api/pools:
    get:
      summary: List the pools that this home has a file for
      responses:
        "200": {description: Their names., content: {application/json: {schema: {type: object, required: [pools]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/pools/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    get:
      summary: Read a pool's workers, its queue and its latest runs
      responses:
        "200":
          description: As `apx pool status --json`.
          content:
            application/json:
              schema: {type: object, required: [name, workers, queue, runs]}
        default: {$ref: "#/components/responses/Error"}
  /api/web/link:
    post:
      summary: Make a link that signs a browser in, once
      security: [token: []]
      responses:
        "200": {description: It lasts five minutes., content: {application/json: {schema: {type: object, required: [url]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/web/sign-in:
    post:
      summary: Spend a link's code
      security: []
      requestBody: {content: {application/json: {schema: {type: object, required: [code]}}}}
      responses:
        "200": {description: It sets the cookie., content: {application/json: {schema: {type: object, required: [key]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/web/markdown:
    post:
      summary: Render untrusted Markdown
      requestBody: {content: {application/json: {schema: {type: object, required: [text]}}}}
      responses:
        "200": {description: HTML that runs and loads nothing., content: {application/json: {schema: {type: object, required: [html]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/confirmations/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    post:
      summary: Answer a confirm line of a streamed chat, within five minutes
      requestBody: {content: {application/json: {schema: {type: object, properties: {allow: {type: boolean}}}}}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {type: object, required: [allow]}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/projects:
    get:
      summary: List the registered projects
      responses:
        "200":
          description: As `apx project list --json`.
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Project"}}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Register a project
      requestBody:
        content:
          application/json:
            schema: {type: object, required: [path], properties: {path: {type: string, description: Absolute.}}}
      responses:
        "201":
          description: The project, also if it was registered before.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Project"}
        default: {$ref: "#/components/responses/Error"}
  /api/projects/{pid}/agents:
    parameters: [{$ref: "#/components/parameters/pid"}]
    get:
      summary: List a project's agents
      responses:
        "200":
          description: As `apx agent list --json`.
          content:
            application/json:
              schema: {type: array, items: {type: object, required: [slug, name, role, description, skills, instructions]}}
        default: {$ref: "#/components/responses/Error"}
  /api/projects/{pid}/agent-warnings:
    parameters: [{$ref: "#/components/parameters/pid"}]
    get:
      summary: Tell which files the list of agents leaves out, and why
      responses:
        "200":
          description: The warnings of `apx agent list`.
          content:
            application/json:
              schema: {type: object, required: [warnings], properties: {warnings: {type: array, items: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/projects/{pid}/runtime:
    parameters: [{$ref: "#/components/parameters/pid"}]
    post: &run
      summary: Start a run
      description: It waits for the run, unless background is true. runtime is by default the agent's, or else default_runtime.
      parameters: [*plainRepository]
      requestBody: {$ref: "#/components/requestBodies/Run"}
      responses: &runResponses
        "200": {$ref: "#/components/responses/Run"}
        "202": {$ref: "#/components/responses/Run"}
        default: {$ref: "#/components/responses/Error"}
  /api/projects/{pid}/agents/{slug}/runtime:
    parameters: [{$ref: "#/components/parameters/pid"}, {$ref: "#/components/parameters/slug"}]
    post: *run
  /api/projects/{pid}/outlook:
    parameters: [{$ref: "#/components/parameters/pid"}]
    get:
      summary: Tell which runtime and check the user's settings would give a new run
      parameters:
        - *plainRepository
        - {name: agent, in: query, schema: {type: string}}
        - {name: runtime, in: query, schema: {type: string}, description: "This and the next three are as in a run's body."}
        - {name: permission, in: query, schema: {type: string}}
        - {name: worktree, in: query, schema: {type: boolean}}
        - {name: project_check, in: query, schema: {type: boolean}}
      responses:
        "200":
          description: no_check says why check is empty. check_is_optional tells that project_check decides it.
          content:
            application/json:
              schema: {type: object, required: [default_runtime, check, retries, no_check, check_is_optional]}
        default: {$ref: "#/components/responses/Error"}
  /api/repositories:
    get:
      summary: List the git repositories that apx has been used in, and that are in no project
      responses:
        "200":
          description: Those that are still there.
          content:
            application/json:
              schema: {type: array, items: {type: object, required: [id, name, path]}}
        default: {$ref: "#/components/responses/Error"}
  /api/runtime-sessions:
    get: &list
      summary: List sessions, newest first and without their replies
      parameters: &filters
        - {name: limit, in: query, schema: {type: integer, default: 100, maximum: 500}}
        - {name: offset, in: query, schema: {type: integer, default: 0}}
        - {name: project, in: query, schema: {type: integer}, description: "A project's number, if the path has none."}
        - *plainRepository
        - {name: agent, in: query, schema: {type: string}}
        - {name: runtime, in: query, schema: {type: string}, description: Its name or an alias.}
        - {name: status, in: query, schema: {type: string}}
        - {name: outcome, in: query, schema: {type: string}, description: "Only the runs with this outcome, each by the attempt that decides it. It may be several, with commas between."}
        - {name: since, in: query, schema: {type: string}, description: "This and the next four are the flags of `apx session list`. A date is in zone, and a path with a dot starts at the project's root."}
        - {name: until, in: query, schema: {type: string}}
        - {name: grep, in: query, schema: {type: string}}
        - {name: file, in: query, schema: {type: string}}
        - {name: label, in: query, schema: {type: array, items: {type: string}}}
        - {name: zone, in: query, schema: {type: string}, description: "A time zone such as Europe/Berlin. By default the daemon's."}
      responses:
        "200":
          description: With a filter on anything but project and agent, total and pageCount are null before the last page.
          content:
            application/json:
              schema:
                type: object
                required: [meta, data, warnings]
                properties:
                  meta: {type: object, required: [total, offset, limit, pageSize, page, pageCount, has_more]}
                  data: {type: array, items: {$ref: "#/components/schemas/Listed"}}
        default: {$ref: "#/components/responses/Error"}
  /api/runs:
    get:
      summary: List the runs of which any attempt matches, each once, newest first
      parameters: *filters
      responses:
        "200":
          description: >
            A task is one run with all its follow-ups. name, title, started and batch are the first attempt's,
            and last is the attempt that decides the outcome. total and pageCount are null before the last page.
          content:
            application/json:
              schema:
                type: object
                required: [meta, data, warnings]
                properties:
                  data:
                    type: array
                    items: {type: object, required: [name, title, started, attempts, batch, place, last], properties: {last: {$ref: "#/components/schemas/Listed"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/projects/{pid}/runtime-sessions:
    parameters: [{$ref: "#/components/parameters/pid"}]
    get: *list
  /api/runtime-sessions/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    delete:
      summary: Delete a session's attempts, raw files and worktree, but not its follow-ups
      description: If any attempt is kept, the status is 409, and the error has deleted too.
      security: [token: []]
      parameters: [{name: force, in: query, schema: {type: boolean}, description: Also delete a change that was never applied.}]
      responses:
        "200":
          description: deleted names the attempts.
          content:
            application/json:
              schema: {type: object, required: [deleted, warnings], properties: {deleted: {type: array, items: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}
    get: &get
      summary: Read a session
      responses:
        "200":
          description: >
            body is the same as output. live tells that its process is still there, and hint what to do about a failure.
            After a fallback, latest is the Session that fallback names.
          content:
            application/json:
              schema: {allOf: [{$ref: "#/components/schemas/Listed"}, {required: [prompt, body, live, hint]}]}
        default: {$ref: "#/components/responses/Error"}
  /api/projects/{pid}/runtime-sessions/{id}:
    parameters: [{$ref: "#/components/parameters/pid"}, {$ref: "#/components/parameters/id"}]
    get: *get
  /api/runtime-sessions/{id}/continue:
    parameters: [{$ref: "#/components/parameters/id"}]
    post: &continue
      summary: Send a session a follow-up
      description: It goes to the background, unless background is false.
      requestBody: {$ref: "#/components/requestBodies/Run"}
      responses: *runResponses
  /api/projects/{pid}/runtime-sessions/{id}/continue:
    parameters: [{$ref: "#/components/parameters/pid"}, {$ref: "#/components/parameters/id"}]
    post: *continue
  /api/runtime-sessions/{id}/cancel:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      summary: Stop a run
      responses:
        "200":
          description: The session, once nothing of it is running.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Listed"}
        default: {$ref: "#/components/responses/Error"}
  /api/runtime-sessions/{id}/answer:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      summary: Allow or deny what a run asks
      description: The first answer counts, and any later one is status 409.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [answer]
              properties:
                answer: {enum: [allow, deny]}
                question: {type: string, description: "Its id. It can be left out while only one is open."}
      responses:
        "200": {description: The question., content: {application/json: {schema: {$ref: "#/components/schemas/Question"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/runtime-sessions/{id}/retry:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      summary: Go on with a task that has not succeeded, as one more attempt of its chain
      description: It goes to the background, unless background is false. A key that is left out stays as it was.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                runtime: {type: string}
                permission: {enum: [read-only, edit, full]}
                timeout: {type: [string, number]}
                timeoutMs: {type: integer}
                background: {type: boolean}
                uuid: {type: string}
                model: {type: string}
                check: {type: string}
                protect: {type: array, items: {type: string}}
                retries: {type: integer}
                setup: {type: string}
                wait_for_quota: {type: [string, number]}
                sandbox: {type: boolean}
                allow_host: {type: array, items: {type: string}}
                allow_read: {type: array, items: {type: string}}
                allow_write: {type: array, items: {type: string}}
                allow_env: {type: array, items: {type: string}}
      responses: *runResponses
  /api/runtime-sessions/{id}/apply:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      summary: Bring a worktree's change into the checkout, or onto a branch
      description: On a conflict nothing is changed, the status is 409, and for your files the error has conflicts too, with in_the_way if conflict markers would not help.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                branch: {type: string, description: "Leave the checkout alone, and add one commit to this branch. A new one starts at the run's base."}
                message: {type: string, description: That commit's message.}
                conflicts: {type: boolean, description: "Apply what merges, and leave conflict markers in the rest."}
                state: {type: string, description: "From the list of files. If the worktree has changed since, the status is 409 and nothing is applied."}
      responses:
        "200":
          description: conflicts has the files that are left to resolve. Without a branch, branch and commit are empty. A change is applied whatever its outcome, and warnings says so if that is no success.
          content:
            application/json:
              schema:
                type: object
                required: [checkout, outcome, files, conflicts, branch, commit, warnings]
                properties: {files: {type: array}, conflicts: {type: array, items: {type: string}}}
        default: {$ref: "#/components/responses/Error"}
  /api/projects/{pid}/batches:
    parameters: [{$ref: "#/components/parameters/pid"}]
    get:
      summary: List a project's batches, the one that was run last first
      responses:
        "200":
          description: One that cannot be read is a warning.
          content:
            application/json:
              schema: {type: object, required: [data, warnings], properties: {data: {type: array, items: {$ref: "#/components/schemas/BatchSummary"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Start a batch, or go on with the one of this name
      description: Nothing starts unless every task is in order. A batch that is at work is status 409.
      security: [token: []]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [name, tasks]
              additionalProperties: false
              properties:
                name: {type: string}
                tasks: {type: array, items: {type: [string, object]}, description: "Prompts, or lines of a batch file. A relative path starts at the project's root."}
                defaults: {type: object, description: "Keys of a line, for the tasks that lack them. after is refused."}
                jobs: {type: integer, default: 1}
                max_total_cost: {type: number}
                retry_failed: {type: boolean}
                land: {type: string, description: The branch on which the tasks land as they end.}
                fresh: {type: boolean, description: Run a batch that has ended from the start.}
      responses:
        "202":
          description: The batch, and what this request has started.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Batch"
                  - required: [due, idle, earlier]
                    properties:
                      due: {type: integer, description: How many tasks were left to run.}
                      idle: {type: boolean, description: "There was nothing to run or land, so passed is about an earlier run."}
                      earlier: {type: string, description: "The name under which fresh has kept the batch before this one, or empty."}
        default: {$ref: "#/components/responses/Error"}
  /api/projects/{pid}/batches/{name}:
    parameters: &batchPath [{$ref: "#/components/parameters/pid"}, {name: name, in: path, required: true, schema: {type: string}},
      {name: repository, in: query, schema: {type: string}, description: "From the list of batches, if several plain repositories have one of this name."}]
    get:
      summary: Read how a batch's tasks stand
      responses: &batchResponses
        "200": {description: The batch., content: {application/json: {schema: {$ref: "#/components/schemas/Batch"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/projects/{pid}/batches/{name}/cancel:
    parameters: *batchPath
    post:
      summary: Stop a batch, and wait until none of its tasks is at work
      responses: *batchResponses
  /api/projects/{pid}/batches/{name}/apply:
    parameters: *batchPath
    post:
      summary: Check the tasks that have passed or been accepted together, and bring their changes into the user's files
      description: It replies when the checks have ended. If one is left out, the others are still applied, the status is 409, and the error has applied too.
      security: [token: []]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                check: &batchCheck {type: string, description: "Run this in place of the tasks' own checks. An empty one checks nothing."}
                setup: &batchSetup {type: string, description: "Run this in place of the tasks' own setups."}
                sandbox: &batchSandbox {type: boolean, description: Check in the sandbox. By default it is used for the tasks that had it.}
      responses:
        "200":
          description: not_passed counts the tasks that were not tried.
          content:
            application/json:
              schema:
                type: object
                required: [applied, not_passed, warnings]
                properties: {applied: {type: array, items: {type: object, required: [name, session, files, conflicts, error]}}}
        default: {$ref: "#/components/responses/Error"}
  /api/projects/{pid}/batches/{name}/land:
    parameters: *batchPath
    post:
      summary: Start to land the tasks that have passed or been accepted on a branch
      description: check, setup and sandbox need the token. A batch that is at work is status 409.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                branch: {type: string, description: By default the one that it was last to land on.}
                retries: {type: integer, minimum: 0, maximum: 100, description: "How often each task may be sent back, in place of what is left of its own retries."}
                check: *batchCheck
                setup: *batchSetup
                sandbox: *batchSandbox
      responses:
        "202": {description: The landing goes on until active is false., content: {application/json: {schema: {$ref: "#/components/schemas/Batch"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/projects/{pid}/batches/{name}/accept:
    parameters: *batchPath
    post:
      summary: Accept tasks that have passed or need review
      requestBody: &decisionBody
        content:
          application/json:
            schema:
              type: object
              required: [tasks]
              additionalProperties: false
              properties:
                tasks: {type: array, items: {type: string}, description: "Their names. If one is refused, none is decided."}
                seen:
                  type: object
                  additionalProperties: {type: string}
                  description: "The version that was looked at, by the task's name, as the review or the task's report gave it. A task that has another by now is status 409. A session's id will also do, but does not notice files that have changed within that session."
      responses: &decisionResponses
        "200":
          description: How those tasks stand now.
          content:
            application/json:
              schema: {type: object, required: [tasks], properties: {tasks: {type: array, items: {$ref: "#/components/schemas/BatchTask"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/projects/{pid}/batches/{name}/reject:
    parameters: *batchPath
    post:
      summary: Keep tasks from being landed or applied
      requestBody: *decisionBody
      responses: *decisionResponses
  /api/projects/{pid}/batches/{name}/review:
    parameters: *batchPath
    get:
      summary: Read a batch for its review, with the tasks first that need a person
      description: It has no task's texts or change, and does not ask the forge, so it can be polled.
      responses:
        "200":
          description: The batch, and what can be done with it and its tasks.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/BatchSummary"
                  - required: [at_work, need_person, to_land, lack_retry, can_land, activity, notes, tasks, pulls, warnings]
                    properties:
                      to_land: {type: integer, description: "How many tasks have passed or been accepted, and no landing has seen."}
                      lack_retry: {type: integer, description: "How many tasks are left out that a landing with retries 1 would send back."}
                      activity: {type: string, description: "What its landing is doing now, or empty."}
                      tasks:
                        type: array
                        items: {type: object, required: [name, subject, after, word, session, version, detail, decision, landed, left_out, worktree, needs_person, can_accept, can_reject, hint]}
                      pulls: &pulls
                        type: array
                        description: As `apx pr list --json`.
                        items: {type: object, required: [session, batch, number, url, title, draft, standing, detail]}
        default: {$ref: "#/components/responses/Error"}
  /api/projects/{pid}/batches/{name}/tasks/{task}:
    parameters: *batchPath
    get:
      summary: Report on one task of a batch
      parameters: [{name: task, in: path, required: true, schema: {type: string}}]
      responses:
        "200":
          description: As one task of the export, and with its whole first prompt as `prompt` if it has begun and that session is still there.
          content:
            application/json:
              schema: {allOf: [{$ref: "#/components/schemas/BatchTask"}, {required: [version, needs_person, runtime, reply, check_output, warnings]}]}
        default: {$ref: "#/components/responses/Error"}
  /api/projects/{pid}/batches/{name}/pulls:
    parameters: *batchPath
    post:
      summary: Push the branch that a batch has landed on, and open a draft pull request
      description: As `apx pr open`, with the forge's token from the daemon's environment. Asking again pushes what has landed since.
      responses:
        "200":
          description: One for each repository.
          content: {application/json: {schema: {type: object, required: [pulls], properties: {pulls: *pulls}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/projects/{pid}/batches/{name}/export:
    parameters: *batchPath
    get:
      summary: Report on a batch, with the tasks first that need a person
      parameters: [{name: format, in: query, schema: {type: string, enum: [json, markdown], default: json}}]
      responses:
        "200":
          description: As `apx batch export`. Markdown is sent as plain text.
          content:
            text/plain: {}
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/BatchSummary"
                  - required: [passed, tasks]
                    properties:
                      tasks:
                        type: array
                        items: {allOf: [{$ref: "#/components/schemas/BatchTask"}, {required: [needs_person, runtime, reply, check_output, warnings]}]}
        default: {$ref: "#/components/responses/Error"}
  /api/runtime-sessions/{id}/chain:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      summary: List a session with its follow-ups, hand-offs and fallbacks, oldest first
      responses:
        "200":
          description: It always has the session itself.
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Listed"}}
        default: {$ref: "#/components/responses/Error"}
  /api/runtime-sessions/{id}/overview:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      summary: Show a whole run, with its retries, fallbacks and follow-ups
      responses:
        "200":
          description: It is the same for the id of any of its attempts.
          content:
            application/json:
              schema:
                type: object
                required: [current, first, turn, attempts, can_retry, retry_refusal]
                properties:
                  current: {$ref: "#/components/schemas/Listed", description: "The attempt that is at work, or else the last, whole and with live and hint."}
                  first: {type: object, required: [name, prompt], description: What began the run.}
                  turn: {type: object, required: [name, prompt], description: "What current works on: the same, or a follow-up."}
                  attempts:
                    type: array
                    description: Oldest first. Each also has own_outcome, live, and apart for one beyond a hand-off that works side by side with this run.
                    items: {$ref: "#/components/schemas/Listed"}
                  can_retry: {type: boolean}
                  retry_refusal: {type: string, description: "Why a run that has ended without success cannot be retried, or empty."}
        default: {$ref: "#/components/responses/Error"}
  /api/runtime-sessions/{id}/diff:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      summary: Show what was changed in a session's worktree
      parameters: [{name: file, in: query, schema: {type: string}, description: Only this one of its files.}]
      responses:
        "200":
          description: patch is for reading, and stops at 512 KiB. warnings name any work that it cannot show. state is as in the list of files.
          content:
            application/json:
              schema: {type: object, required: [files, state, patch, truncated, warnings]}
        default: {$ref: "#/components/responses/Error"}
  /api/runtime-sessions/{id}/files:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      summary: List the files that were changed in a session's worktree, and which of them are applied
      responses:
        "200":
          description: >-
            A file of over 4 MiB is listed as binary, with no counts of lines. unapplied has the paths that apply has yet to bring.
            branched tells that the change, as it is now, is on a branch. state changes whenever the worktree's files do.
          content:
            application/json:
              schema: {type: object, required: [files, state, unapplied, branched, warnings]}
        default: {$ref: "#/components/responses/Error"}
  /api/runtime-sessions/{id}/events:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      summary: Follow a run
      parameters:
        - {name: Last-Event-ID, in: header, schema: {type: integer}, description: Leave out the events up to this one.}
      responses:
        "200":
          description: Server-sent events whose data are the lines of `apx run --events`. The stream closes after the one of type end.
          content: {text/event-stream: {}}
        default: {$ref: "#/components/responses/Error"}
  /api/projects/{pid}/agents/{slug}/exec:
    parameters: [{$ref: "#/components/parameters/pid"}, {$ref: "#/components/parameters/slug"}]
    post:
      summary: Ask an agent, with one model call
      requestBody: {$ref: "#/components/requestBodies/Prompt"}
      responses: &answerResponses
        "200":
          description: As `apx exec --json`.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Answer"}
        default: {$ref: "#/components/responses/Error"}
  /api/projects/{pid}/super-agent/chat:
    parameters: [{$ref: "#/components/parameters/pid"}]
    post:
      summary: Ask the super-agent
      requestBody: {$ref: "#/components/requestBodies/Prompt"}
      responses: *answerResponses
  /api/projects/{pid}/super-agent/chat/stream:
    parameters: [{$ref: "#/components/parameters/pid"}]
    post:
      summary: Ask the super-agent, and watch it answer
      requestBody: {$ref: "#/components/requestBodies/Prompt"}
      responses:
        "200":
          description: >
            One JSON object a line, by type: start (conversation), text (text), tool_start (tool, args), session (apc_session, runtime),
            confirm (id, question), tool_result (tool, result), and last final (result, an Answer) or error (error).
          content: {application/x-ndjson: {}}
        default: {$ref: "#/components/responses/Error"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: The content of daemon.token in the apx home.}
    cookie: {type: apiKey, in: cookie, name: apx7430, description: Its name ends with the port.}
    key: {type: apiKey, in: header, name: X-Apx-Key}
  parameters:
    project: {name: project, in: query, schema: {type: integer}, description: The number of the project whose lock is to bind too.}
    pid: {name: pid, in: path, required: true, schema: {type: integer}, description: "A project's number, or 0 for the default project."}
    slug: {name: slug, in: path, required: true, schema: {type: string}}
    id: {name: id, in: path, required: true, schema: {type: string}, description: "Any name of a session, URL-encoded. BATCH%2FTASK is a task's latest attempt."}
  requestBodies:
    Run:
      content:
        application/json:
          schema:
            type: object
            required: [prompt]
            additionalProperties: false
            properties:
              prompt: {type: string}
              runtime: {type: string, description: "One, or a list with commas to fall back along. In a follow-up, another one makes a hand-off."}
              worktree: {type: boolean, description: "A follow-up has its session's worktree, so there true is refused if that had none."}
              pool: {type: string, description: "Sends a new run to this pool. It needs the token."}
              permission: {enum: [read-only, edit, full]}
              timeout: {type: [string, number], description: "Such as 10m, or seconds. It wins over timeoutMs."}
              timeoutMs: {type: integer}
              background: {type: boolean}
              uuid: {type: string, description: "A random UUID, which gives the run its id. A second request with it starts nothing, and answers with that run."}
              project_check: {type: boolean, description: "Run the check that runtimes.toml has for the project, also with no worktree. A sign-in may ask for it."}
              agent: {type: string, description: "In a follow-up, another agent to hand the work to."}
              model: {type: string, description: "This and the next nine are the run options of options.md."}
              schema: {type: [object, string], description: "A JSON Schema, or the path of one."}
              attach: {type: array, items: {type: string}, description: "Paths; a relative one starts at the project's root, or in a follow-up at the session's folder."}
              mcp: {type: [object, string], description: "An object with mcpServers, or the path of one."}
              allow: {type: array, items: {type: string}}
              max_turns: {type: integer}
              max_cost: {type: number}
              raw_prompt: {type: boolean}
              ask: {type: boolean}
              name: {type: string}
              labels: {type: [object, array], description: "An object, or a list of KEY=VALUE."}
              check: {type: string, description: "A shell command that must pass after the run. This and the next six are as in tasks.md."}
              protect: {type: array, items: {type: string}}
              retries: {type: integer}
              setup: {type: string}
              copy: {type: array, items: {type: string}}
              base: {type: string}
              wait_for_quota: {type: [string, number], description: "Such as 6h, or seconds."}
              sandbox: {type: boolean, description: "False overrules the user's settings, and the session's."}
              allow_host: {type: array, items: {type: string}}
              allow_read: {type: array, items: {type: string}}
              allow_write: {type: array, items: {type: string}}
              allow_env: {type: array, items: {type: string}}
              queue: {type: boolean, description: "In a follow-up, wait for a turn that is under way."}
              interrupt: {type: boolean, description: "In a follow-up, stop a turn that is under way."}
              title: {description: Ignored.}
              task_ref: {description: Ignored.}
    Prompt:
      content:
        application/json:
          schema:
            type: object
            required: [prompt]
            additionalProperties: false
            properties:
              prompt: {type: string}
              model: {type: string}
              conversation: {type: string, description: "The id of one to go on with, or last."}
              confirm: {type: boolean, description: "In a stream, ask where permission_mode wants that, and do not refuse."}
              temperature: {type: number}
              maxTokens: {type: integer}
  responses:
    Run:
      description: 200 for a run that has ended, well or not. 202, with the status launched, for one in the background. failed tells that it has ended and did not complete, or failed its check.
      content:
        application/json:
          schema: {allOf: [{$ref: "#/components/schemas/Session"}, {required: [apc_session, failed, background, stderr, hint, warnings]}]}
    Error:
      description: 400 bad input or configuration, 401 token, 403 Host or Origin, 404 unknown name, 409 in use or in conflict, 413 body too large, 503 the daemon is stopping, 504 no worktree within the timeout, 500 other.
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {type: string}}}
  schemas:
    Project:
      type: object
      required: [id, name, path, apx_id]
      properties:
        id: {type: integer}
        name: {type: string}
        path: {type: string}
        apx_id: {type: string}
        agents: {type: integer}
        missing: {type: boolean}
        missing_reason: {type: string}
    Session:
      description: A record; formats.md says what each key means.
      type: object
      required: [format, id, agent, runtime, status, started, completed, exit_code, result, error_kind, error, cwd, permission, denied,
        session_id, external_session_path, parent, relation, worktree, plugin, plugin_version, plugin_sha256,
        input_tokens, output_tokens, cost_usd, model, name, labels, warnings, structured, path, prompt, output,
        waiting_for, check_passed, check_output, batch, sandbox, credential, questions, pool, worker, waiting_reason, files, commit, user, host,
        outcome, outcome_of, blocked, checked_tree, unchanged, protected_files, missing]
      properties:
        id: {type: string}
        status: {enum: [running, completed, failed, timed_out, cancelled, interrupted, launched]}
        outcome:
          description: One word for the whole run; see checks.md.
          enum: [passed, done, unchanged, needs_review, unchecked, check_failed, blocked, running, failed, timed_out, cancelled, interrupted]
        protected_files: {type: array, items: {type: string}}
        started: {type: string, format: date-time}
        completed: {type: [string, "null"], format: date-time}
        resets_at: {type: [string, "null"], format: date-time}
        exit_code: {type: [integer, "null"]}
        denied: {type: array, items: {type: string}}
        warnings: {type: array, items: {type: string}}
        labels: {type: object}
        sandbox: {type: boolean}
        credential: {enum: ["", outside, inside]}
        questions: {type: array, items: {$ref: "#/components/schemas/Question"}}
        waiting_for: {type: string, description: "What a running session waits for, such as slot, quota, answer or worker, or empty."}
        check_passed: {type: [boolean, "null"], description: "With false, the status is still completed."}
        check_output: {type: string, description: "The end of what the check printed. It is empty in a list."}
        input_tokens: {type: [integer, "null"]}
        output_tokens: {type: [integer, "null"]}
        cost_usd: {type: [number, "null"]}
        cost_computed: {type: boolean}
        work_seconds: {type: number}
    Question:
      type: object
      required: [id, tool, text, asked, answer, by, answered]
      properties:
        text: {type: string, description: "The command or path. It is whole while the question is open, but not in a list of sessions."}
        answer: {enum: ["", allow, deny, withdrawn]}
        answered: {type: [string, "null"], format: date-time}
    Listed:
      allOf:
        - $ref: "#/components/schemas/Session"
        - required: [name, title, run_name, done, failed, fallback, project_id, project_name]
          properties:
            done: {type: boolean, description: "The run has ended, with any fallbacks."}
            failed: {type: boolean, description: "It has, and its outcome is no success."}
            fallback: {type: string, description: "The name of the latest attempt that took over from this one, or empty."}
            name: {type: string, description: What to put in a URL for exactly this session.}
            title: {type: string, description: "The name that the user gave the run, or else the start of its prompt."}
            run_name: {type: string, description: "The name that the user gave the run, or empty."}
            project_id: {type: [integer, "null"], description: Null if the project is not registered.}
    BatchSummary:
      type: object
      required: [name, file, started, active, stopped, counts, outcomes, changed, cost_usd, tasks_without_cost, max_total_cost, branch, landed, left_out]
      properties:
        repository: {type: string, description: "In project 0, the id of the plain repository that it belongs to, or empty."}
        repository_name: {type: string, description: "The name of that repository's folder, or empty."}
        word: {type: string, enum: [running, waiting, landing, paused, passed, needs_review, failed, cancelled, stopped]}
        tally: {type: array, items: {type: object, required: [word, tasks]}, description: "How many tasks have each outcome, or are cancelled, running, waiting or queued."}
        waiting: {type: integer, description: "How many of those that counts has as running wait for a slot, a quota, a worker or an answer."}
        active: {type: boolean, description: "It has a runner, which starts the queued tasks."}
        stopped: {type: string, description: "Why the last runner left tasks queued, if it said."}
        counts: {type: object, required: [queued, running, passed, failed, cancelled]}
        outcomes: {type: object, description: "How many of the tasks that have passed or failed have each outcome."}
        cost_usd: {type: [number, "null"]}
        cost_computed: {type: boolean}
        paused: {type: string, description: "The fault of the machine that its runner is waiting out, if any."}
        branch: {type: string, description: "The one that it was last to land on, or empty."}
        landed: {type: integer, description: How many tasks have a commit there.}
        left_out: {type: integer, description: How many tasks the last landing could not take.}
    BatchTask:
      type: object
      description: As `apx batch status --json`.
      required: [name, after, state, outcome, session, attempts, waiting_for, cost_usd, detail, changed, files, lines, decision, landed, left_out]
      properties:
        after: {type: array, items: {type: string}, description: The tasks that it needs.}
        detail: {type: string, description: "Its result, or why it has none, such as the task that it waits for."}
        files: {type: array, items: {type: string}, description: "Those of its change, once that has been saved."}
        lines: {type: object, required: [added, removed]}
        decision: {type: string, enum: ["", accepted, rejected]}
        landed: {type: string, description: "Its commit on the batch's branch, or empty."}
        left_out: {type: string, description: "Why the last landing did not take it, or empty."}
    Batch:
      allOf:
        - $ref: "#/components/schemas/BatchSummary"
        - required: [tasks, passed, warnings]
          properties:
            passed: {type: boolean, description: "Every task has passed or been accepted. In a batch that is to land, each is on the branch or was rejected."}
            tasks: {type: array, items: {$ref: "#/components/schemas/BatchTask"}}
    Answer:
      type: object
      required: [text, name, engine, usage, trace, conversation, warnings]
      properties:
        text: {type: string}
        usage: {type: object, required: [input_tokens, output_tokens]}
        trace: {type: array, items: {type: object, required: [tool, args, result]}}
        conversation: {type: object, required: [id, path]}
