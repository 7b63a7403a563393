package files

import "strconv"

// Path is a file name that keeps its bytes in JSON, even if they are not UTF-8.
type Path string

// MarshalText quotes the name.
func (p Path) MarshalText() ([]byte, error) { return []byte(strconv.Quote(string(p))), nil }

// UnmarshalText undoes MarshalText.
func (p *Path) UnmarshalText(text []byte) error {
	name, err := strconv.Unquote(string(text))
	*p = Path(name)
	return err
}
