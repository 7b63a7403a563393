package files

import "encoding/json"

// The files of JSON that only apx writes. DecodeJSON is for those that people type.

// ReadJSON decodes a file. Its error is fs.ErrNotExist if there is none.
func ReadJSON(path string, v any) error {
	data, err := Read(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, v)
}

// WriteJSON is Write for a private file of JSON.
func WriteJSON(path string, v any) error {
	return store(v, func(data []byte) error { return Write(path, data, PrivateFile) })
}

// SwapJSON is Swap for a file of JSON.
func SwapJSON(path string, v any) error {
	return store(v, func(data []byte) error { return Swap(path, data) })
}

// AppendJSON is AppendLine for a line of JSON.
func AppendJSON(path string, v any) error {
	return store(v, func(data []byte) error { return AppendLine(path, string(data)) })
}

func store(v any, write func([]byte) error) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return write(data)
}
