_apx() {
	local -a candidates
	candidates=(${(f)"$(apx __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
	compadd -a candidates || _files
}
compdef _apx apx
