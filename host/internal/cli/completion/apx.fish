function __apx_complete
	set -l words (commandline -opc)
	set -l current (commandline -ct)
	set -e words[1]
	apx __complete $words "$current" 2>/dev/null; or true
end
complete -c apx -f -a '(__apx_complete)'
complete -c apx -F -n 'test -z "$(__apx_complete)"'
