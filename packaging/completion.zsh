#compdef blip
# SPDX-License-Identifier: GPL-2.0-only
# Completes blip's commands, options and choices in zsh, by asking blip --complete.

local blip=$words[1] previous=$words[CURRENT-1] dashes=$words[(i)--]
local -a lines described

if ((CURRENT == 2)); then
	lines=(${(f)"$($blip --complete)"})
	described=(${lines/$'\t'/:})
	_describe command described
	return
fi
if [[ $words[2] == record ]] && ((dashes < CURRENT)); then
	compset -n $((dashes + 1))
	_normal
	return
fi
if [[ $PREFIX == --*=* ]]; then
	previous=${PREFIX%%=*}
	compset -P 1 '*='
fi

lines=("${(@f)$($blip $words[2] --complete $previous 2>/dev/null)}")
case $lines[1] in
FILE) _files ;;
DIR | PATH) _files -/ ;;
USER) _users ;;
PID*) _pids ;;
?*)
	compset -P '*,'
	compadd -- $lines[2,-1]
	[[ $lines[1] != *FILE ]] || _files
	;;
*)
	if [[ $PREFIX == -* ]]; then
		described=(${${lines[2,-1]}/$'\t'/:})
		_describe option described
	elif [[ $words[2] == record ]]; then
		_command_names -e
	elif [[ $words[2] == control ]] && ((CURRENT == 3)); then
		compadd pause resume mark stop
	else
		_files
	fi
	;;
esac
