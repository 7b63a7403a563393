package request

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/run"
)

// Files is what the files hold that a request names.
type Files struct {
	// MCP is nil if the request says nothing of servers.
	MCP         map[string]run.MCPServer
	Schema      []byte
	Attachments []Attachment
}

// Load reads them. Without it, resolving does so, if the caller may have any file read.
func (r *Request) Load(open Opener) (err error) {
	r.Files = new(Files)
	if r.Files.Attachments, err = readAttachments(open, r.Attach); err != nil {
		return err
	}
	if r.Files.Schema, err = readSchema(open, string(r.Schema)); err != nil || r.MCP == nil {
		return err
	}
	r.Files.MCP, err = readMCP(open, string(*r.MCP))
	return err
}

// open is the Opener of a request that has not been loaded.
func (r *Request) open(typed string) (io.ReadCloser, error) {
	path := r.locate(typed)
	switch {
	case !r.Caller.May(ReadFiles):
		return nil, fmt.Errorf("%s may not have %s read", r.Caller.Kind, typed)
	case !filepath.IsAbs(path):
		return nil, fmt.Errorf("%s is relative, and this project has no folder", path)
	}
	return files.Open(path)
}

func readSchema(open Opener, given string) ([]byte, error) {
	if given == "" {
		return nil, nil
	}
	name, text, err := jsonOrFile(open, "the schema", given)
	if err != nil {
		return nil, err
	}
	// Resolving would refuse it too, but cannot name the file and the line.
	if err := files.DecodeJSON(name, text, new(files.Object)); err != nil {
		return nil, err
	}
	return append([]byte{}, text...), nil
}

func readMCP(open Opener, given string) (map[string]run.MCPServer, error) {
	if given == "" {
		return map[string]run.MCPServer{}, nil
	}
	name, text, err := jsonOrFile(open, "mcp", given)
	if err != nil {
		return nil, err
	}
	return parseMCP(name, text)
}

func jsonOrFile(open Opener, what, given string) (name, text string, err error) {
	if strings.HasPrefix(strings.TrimSpace(given), "{") {
		return what, given, nil
	}
	file, err := open(given)
	if err != nil {
		return "", "", fault.Usage.Errorf("%s cannot be read: %w", what, err)
	}
	defer file.Close()
	text, err = files.ReadText(file, given)
	if err != nil {
		return "", "", fault.Usage.Errorf("%s cannot be read: %w", what, err)
	}
	return given, text, nil
}
