package conversation

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/apx-runtimes/apx/host/internal/engine"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
)

// draftSuffix names the file beside a conversation that has its turn under way.
const draftSuffix = ".draft"

// draft is how a turn is to be remembered if its process dies.
type draft struct {
	// After is the size of the conversation when the turn began. A whole line past that is the turn, stored after all.
	After int64 `json:"after"`
	Turn  Turn  `json:"turn"`
}

// Log is a conversation that is open for one more turn.
type Log struct {
	file *os.File
	kept bool
	// unsaved tells that Add has failed, so that the draft is all there is of the turn.
	unsaved bool
}

// Begin claims the conversation. It returns the latest turns, oldest first: one, and as many more as fit in limit bytes.
func (c Conversation) Begin(limit int) (*Log, []Turn, error) {
	file, err := files.TryLock(c.Path)
	if errors.Is(err, files.ErrLocked) {
		return nil, nil, fault.Conflict.Errorf("the conversation %s is in the middle of a turn; wait for its answer", c.ID)
	}
	if err != nil {
		return nil, nil, err
	}
	log := &Log{file: file}
	turns, err := log.read(limit)
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return log, turns, nil
}

func (l *Log) read(limit int) ([]Turn, error) {
	text, err := io.ReadAll(l.file)
	if err != nil {
		return nil, err
	}
	unfinished, err := l.leftDraft(text)
	if err != nil {
		return nil, err
	}
	var mend []byte
	if len(text) > 0 && text[len(text)-1] != '\n' {
		mend = []byte("\n")
	}
	mend = append(mend, unfinished...)
	turns, err := l.latest(append(text, mend...), limit)
	if err != nil || len(mend) == 0 {
		return turns, err
	}
	return turns, l.write(mend)
}

// leftDraft returns the line of a turn whose process died, if there is one.
func (l *Log) leftDraft(text []byte) ([]byte, error) {
	data, err := files.Read(l.draftPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var left draft
	if err := json.Unmarshal(data, &left); err != nil {
		return nil, fault.Usage.Errorf("%s cannot be read (%w); delete it", l.draftPath(), err)
	}
	since := text[min(max(left.After, 0), int64(len(text))):]
	if bytes.HasSuffix(since, []byte("\n")) {
		return nil, nil
	}
	return encodeLine(left.Turn)
}

func (l *Log) latest(text []byte, limit int) ([]Turn, error) {
	var turns []Turn
	size := 0
	for _, line := range slices.Backward(bytes.Split(text, []byte("\n"))) {
		size += len(line)
		if size > limit && len(turns) > 0 {
			break
		}
		var turn Turn
		if json.Unmarshal(line, &turn) != nil { // blank, or torn by a crash
			continue
		}
		if turn.Format > format {
			return nil, fault.Usage.Errorf("%s has format %d and this apx knows only %d; upgrade apx", l.file.Name(), turn.Format, format)
		}
		turns = append(turns, turn)
	}
	slices.Reverse(turns)
	return turns, nil
}

// Keep leaves the conversation's file even if it gets no turn, for one whose id has been given out.
func (l *Log) Keep() { l.kept = true }

// Draft stores what the next Begin is to take as this turn, should this process die first.
func (l *Log) Draft(engineName string, messages []engine.Message) error {
	info, err := l.file.Stat()
	if err != nil {
		return err
	}
	data, err := encodeLine(draft{After: info.Size(), Turn: newTurn(engineName, messages)})
	if err != nil {
		return err
	}
	return files.Write(l.draftPath(), data, files.PrivateFile)
}

// Add stores a turn.
func (l *Log) Add(engineName string, messages []engine.Message) error {
	line, err := encodeLine(newTurn(engineName, messages))
	if err != nil {
		return err
	}
	err = l.write(line)
	l.unsaved = err != nil
	return err
}

// Close frees the conversation, and leaves no file for one that has no turn.
func (l *Log) Close() {
	defer l.file.Close()
	if l.unsaved {
		return
	}
	_ = os.Remove(l.draftPath()) // one that stays is known to be stale
	if info, err := l.file.Stat(); err == nil && info.Size() == 0 && !l.kept {
		_ = os.Remove(l.file.Name())
	}
}

func (l *Log) draftPath() string { return l.file.Name() + draftSuffix }

func (l *Log) write(data []byte) error {
	if _, err := l.file.Write(data); err != nil {
		return err
	}
	return l.file.Sync()
}

func newTurn(engineName string, messages []engine.Message) Turn {
	return Turn{Format: format, Time: time.Now().UTC().Truncate(time.Second), Engine: engineName, Messages: messages}
}

func encodeLine(value any) ([]byte, error) {
	var line bytes.Buffer
	err := files.WriteJSONLine(&line, value)
	return line.Bytes(), err
}
