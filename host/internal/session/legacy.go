package session

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/frontmatter"
	"github.com/apx-runtimes/apx/internal/wire"
	"github.com/apx-runtimes/apx/sdk"
)

// legacyPatience is how long an unfinished record of the Node APX counts as running. That program
// gives up on one after the same time, and leaves nothing else to tell by.
const legacyPatience = 24 * time.Hour

// decodeLegacy reads the header of a record that the Node APX wrote.
func decodeLegacy(header string) (Record, error) {
	doc, err := frontmatter.Parse(header + fence)
	if err != nil {
		return Record{}, err
	}
	r := Record{
		Agent: doc.Text("agent"), Runtime: doc.Text("runtime"), Result: doc.Text("result"), Cwd: doc.Text("cwd"),
		TranscriptPath: doc.Text("external_session_path"),
	}
	if r.Started, err = time.Parse(time.RFC3339, doc.Text("started")); err != nil {
		return Record{}, errors.New("its start time is missing or malformed")
	}
	if completed, err := time.Parse(time.RFC3339, doc.Text("completed")); err == nil {
		r.Completed = &completed
	}
	// A result reads "✅ exit 0: value", or is the bare value.
	if rest, ok := strings.CutPrefix(strings.TrimLeft(r.Result, "✅⚠\uFE0F "), "exit "); ok && !strings.HasPrefix(r.Result, "exit") {
		number, value, _ := strings.Cut(rest, ":")
		if code, err := strconv.Atoi(number); err == nil && code >= 0 {
			r.ExitCode = &code
		}
		r.Result = strings.TrimSpace(value)
	}
	switch status := strings.ToLower(doc.Text("status")); {
	case strings.Contains(status, "error") && strings.Contains(r.Result, "(timeout after"):
		r.Status, r.Error, r.Result = TimedOut, r.Result, ""
	case strings.Contains(status, "error") && r.Runtime != "" && r.Result == doc.Text("result") && !strings.HasPrefix(r.Result, "failed"):
		r.Status, r.Error = TimedOut, "it was killed at its timeout" // the one failure that `apx run` gave no exit status
	case strings.Contains(status, "error"):
		r.Status, r.ErrorKind, r.Error, r.Result = Failed, sdk.KindRuntime, cmp.Or(r.Result, "closed with an error"), ""
	case strings.Contains(status, "stale"):
		r.Status = Interrupted
	case strings.Contains(status, "completed") || r.Completed != nil && !strings.Contains(status, "in progress"):
		r.Status = Completed
	case time.Since(r.Started) > legacyPatience:
		r.Status = Interrupted
	default:
		r.Status = Running
	}
	return r, nil
}

// legacyNotes returns what a body holds besides the title of a run.
func legacyNotes(body string) string {
	body = strings.TrimSpace(body)
	if strings.HasPrefix(body, "# Runtime: ") {
		_, body, _ = strings.Cut(body, "\n")
	}
	return strings.TrimSpace(body)
}

// readLedger fills in prompt, reply and native id, which the Node APX keeps in a log of messages by day.
func (r *Record) readLedger() {
	if r.Completed == nil {
		return
	}
	file, err := files.Open(filepath.Join(r.Path, "../../../../messages", r.Completed.UTC().Format(time.DateOnly)+".jsonl"))
	if err != nil {
		return
	}
	defer file.Close()
	rows := bufio.NewScanner(file)
	rows.Buffer(nil, wire.MaxLine)
	for rows.Scan() {
		var row struct {
			Direction, Body string
			Meta            struct {
				Runtime, Agent string
				ID             string `json:"apc_session"`
				SessionID      string `json:"session_id"`
			}
		}
		if json.Unmarshal(rows.Bytes(), &row) != nil || row.Meta.ID != r.ID || row.Meta.Runtime != r.Runtime {
			continue
		}
		// With no agent, the record is filed under the runtime's name or under "apx".
		if row.Meta.Agent != r.Agent && (row.Meta.Agent != "" || r.Agent != r.Runtime && r.Agent != "apx") {
			continue
		}
		if row.Direction == "in" {
			r.Prompt = row.Body
		} else {
			r.Output, r.SessionID = row.Body, row.Meta.SessionID
		}
	}
}

// CloseLegacy closes one of the Node APX's records as that program would, changing only the lines concerned.
// One that has ended keeps its status.
func CloseLegacy(r Record, result string) (Record, error) {
	if r.Completed != nil && (r.ExitCode != nil || r.Status != Completed) && result != "" { // its one result line also says how it ended
		return r, fault.Conflict.Errorf("%s has ended with a result of its own, which stands", r.Name())
	}
	data, err := files.Read(r.Path)
	if err != nil {
		return r, err
	}
	text := string(data)
	if r.Completed == nil {
		text = setLine(setLine(text, "status", "✅ Completed"), "completed", time.Now().UTC().Format(time.RFC3339))
	}
	if result != "" {
		text = setLine(text, "result", result)
	}
	if err := files.Write(r.Path, []byte(text), files.PrivateFile); err != nil {
		return r, err
	}
	return Read(r.Path)
}

// setLine sets a key in a header of one-line values.
func setLine(text, key, value string) string {
	lines := strings.SplitAfter(text, "\n")
	line := key + ": " + value + lines[0][len(strings.TrimRight(lines[0], "\r\n")):]
	for i := 1; i < len(lines); i++ {
		if strings.HasPrefix(lines[i], key+":") {
			lines[i] = line
			break
		} else if strings.TrimSpace(lines[i]) == fence {
			lines[i] = line + lines[i]
			break
		}
	}
	return strings.Join(lines, "")
}
