package client

// JSON-RPC, one message a line. The protocol's types are spelled out where they are used, with only the fields that apx reads,
// so that an agent's extensions and a later schema's kinds are skipped and break nothing.

import (
	"bytes"
	"encoding/json"
)

const (
	codeAuthRequired   = -32000
	codeMethodNotFound = -32601
)

// message is a request if it has a Method and an ID, a notification if it has only the first, and else a response.
type message struct {
	ID     json.RawMessage
	Method string
	Params json.RawMessage
	Result json.RawMessage
	Error  *rpcError
}

type rpcError struct {
	Code    int
	Message string
	Data    json.RawMessage
}

type Object = map[string]any

func request(id step, method string, params Object) []byte {
	return Encode(Object{"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

func notification(method string, params Object) []byte {
	return Encode(Object{"jsonrpc": "2.0", "method": method, "params": params})
}

func response(id json.RawMessage, result Object) []byte {
	return Encode(Object{"jsonrpc": "2.0", "id": id, "result": result})
}

func methodNotFound(id json.RawMessage) []byte {
	return Encode(Object{"jsonrpc": "2.0", "id": id, "error": Object{"code": codeMethodNotFound, "message": "Method not found"}})
}

// Encode gives one line.
func Encode(value any) []byte {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // only this package's own values, and JSON that was decoded before, come here
	return line.Bytes()
}

// Decode leaves empty what is missing or of another type.
func Decode[T any](data []byte) (value T) {
	_ = json.Unmarshal(data, &value)
	return value
}
