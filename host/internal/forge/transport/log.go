package transport

// Reading the end of a job's log.

import (
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/forge"
)

type logMark struct{}

func isForLog(request *http.Request) bool { return request.Context().Value(logMark{}) != nil }

var timeStamp = regexp.MustCompile(`(?m)^\x{FEFF}?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d) ?`)

// Log returns the end of the log at a path of the API, without the time stamp on each line. It is "" if the forge will not give it.
func (t *Transport) Log(ctx context.Context, path ...string) (string, error) {
	request, err := http.NewRequestWithContext(context.WithValue(ctx, logMark{}, true), http.MethodGet, t.api.JoinPath(path...).String(), nil)
	if err != nil {
		return "", err
	}
	response, err := t.Client().Do(request)
	if Status(err) != 0 {
		return "", nil
	}
	if err != nil {
		return "", t.Explain(err, "read a job's log")
	}
	defer response.Body.Close()
	log, err := io.ReadAll(response.Body)
	return strings.ToValidUTF8(timeStamp.ReplaceAllString(string(log), ""), ""), err
}

// readTail returns the last forge.MaxLog bytes, and never holds more than twice as many.
func readTail(reader io.Reader) ([]byte, error) {
	var tail []byte
	chunk := make([]byte, 64<<10)
	for {
		count, err := reader.Read(chunk)
		if len(tail)+count > 2*forge.MaxLog {
			tail = append(tail[:0], tail[len(tail)-forge.MaxLog:]...)
		}
		tail = append(tail, chunk[:count]...)
		if errors.Is(err, io.EOF) {
			return tail[max(0, len(tail)-forge.MaxLog):], nil
		}
		if err != nil {
			return nil, err
		}
	}
}
