package claudefamily

import "unicode/utf16"

// FolderName is a path as Claude Code and Qwen Code name its sessions' folder: with a dash for each UTF-16 unit that is no ASCII letter or digit.
func FolderName(path string) string {
	var name []byte
	for _, unit := range utf16.Encode([]rune(path)) {
		if 'a' <= unit && unit <= 'z' || 'A' <= unit && unit <= 'Z' || '0' <= unit && unit <= '9' {
			name = append(name, byte(unit))
		} else {
			name = append(name, '-')
		}
	}
	return string(name)
}
