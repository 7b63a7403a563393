# shellcheck shell=bash
_apx() {
	local line=${COMP_LINE:0:COMP_POINT} words candidate
	read -ra words <<<"$line"
	[[ $line == *' ' ]] && words+=('')
	COMPREPLY=()
	while IFS= read -r candidate; do
		COMPREPLY+=("${candidate##*=}") # bash replaces only what follows an =
	done < <(apx __complete "${words[@]:1}" 2>/dev/null)
}
complete -o default -F _apx apx
