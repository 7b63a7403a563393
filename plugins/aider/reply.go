package aider

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/report"
)

// readReply joins the model's answers in aider's log of its exchanges, and tells whether the last request has one.
//
// The last answer alone will not do. When an answer names a file, aider adds the file and asks again, and what the model then
// says can be a mere afterthought. But a typed reply is one JSON value, so for that the guard asks for all of it again.
func readReply(path string, typed bool) (reply string, answered bool, err error) {
	var log exchangeLog
	err = sdk.ReadLines(path, func(line sdk.Line) { log.read(string(line.Text)) })
	if errors.Is(err, fs.ErrNotExist) { // it never reached the model
		return "", false, nil
	}
	if err != nil {
		return "", false, fmt.Errorf("read aider's exchanges: %w", err)
	}
	log.keepAnswer()
	if typed {
		return log.lastKept, log.answered, nil
	}
	return log.all.Reply(), log.answered, nil
}

// exchangeLog reads the log, in which each line of a message starts with its role. Its Reports serve as bounded text.
type exchangeLog struct {
	all, answer report.Report
	lastKept    string

	// answered tells that the last request has an answer that is not blank.
	inResponse, thinking, answered bool
	// separator goes before the answer's next line.
	separator string
	// request and previousRequest are checksums.
	request, previousRequest uint32
	// endsWithAnswer tells that the request's last message is the model's own, for it to go on with.
	endsWithAnswer bool
}

func (l *exchangeLog) read(line string) {
	content, fromModel := strings.CutPrefix(line, "ASSISTANT")
	switch {
	case strings.HasPrefix(line, "TO LLM "):
		l.inResponse = false
		l.answered = false
		l.previousRequest = l.request
		l.request = 0
	case strings.HasPrefix(line, "LLM RESPONSE "):
		l.startResponse()
	case !l.inResponse:
		l.request = crc32.Update(l.request, crc32.IEEETable, []byte(line))
		l.endsWithAnswer = fromModel
	case !fromModel:
	case strings.HasPrefix(content, " <thinking-content-"):
		l.thinking = true
	case l.thinking:
		l.thinking = !strings.Contains(content, "</thinking-content-")
	default:
		l.answer.AddReply(l.separator + strings.TrimPrefix(content, " "))
		l.separator = "\n"
		l.answered = l.answered || strings.TrimSpace(content) != ""
	}
}

func (l *exchangeLog) startResponse() {
	l.inResponse = true
	l.thinking = false
	l.separator = ""
	switch {
	case l.endsWithAnswer: // it was cut at the token limit
	case l.request == l.previousRequest: // a retry, so the answer so far is a broken one
		l.answer.SetReply("")
	default:
		l.keepAnswer()
	}
}

func (l *exchangeLog) keepAnswer() {
	answer := strings.TrimSpace(l.answer.Reply())
	l.answer.SetReply("")
	if answer != l.lastKept {
		l.all.AddParagraph(answer)
	}
	l.lastKept = answer
}
