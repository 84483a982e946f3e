# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0-only
# Completes blip's commands, options and choices in bash, by asking blip --complete.

_blip_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "$cur")
}

# One word for each line of the first argument, up to its tab.
_blip_offer_lines() {
	_blip_offer -W "$(cut -f 1 <<<"$1")"
}

_blip_value() {
	local name=$1 choices=$2

	case $name in
	FILE) _filedir ;;
	DIR | PATH) _filedir -d ;;
	USER) _blip_offer -u ;;
	PID*) _blip_offer_lines "$(cd /proc && printf '%s\n' [0-9]*)" ;;
	*)
		# Only the last item of a list is completed.
		local before=${cur%"${cur##*,}"}
		local cur=${cur##*,}

		_blip_offer -P "$before" -W "$choices"
		[[ $name != *FILE ]] || _filedir
		;;
	esac
}

_blip() {
	local cur prev words cword name rest i

	_init_completion -s || return
	if ((cword == 1)); then
		_blip_offer_lines "$("$1" --complete)"$'\n--help\n--version'
		return
	fi
	for ((i = 2; i < cword; i++)); do
		if [[ ${words[1]} == record && ${words[i]} == -- ]]; then
			_command_offset $((i + 1))
			return
		fi
	done

	{ read -r name && rest=$(cat); } < <("$1" "${words[1]}" --complete "$prev" 2>/dev/null)
	if [[ $name ]]; then
		_blip_value "$name" "$rest"
	elif [[ $cur == -* ]]; then
		_blip_offer_lines "$rest"
	elif [[ ${words[1]} == record ]]; then
		_command_offset "$COMP_CWORD"
	elif [[ ${words[1]} == control ]] && ((cword == 2)); then
		_blip_offer -W 'pause resume mark stop'
	else
		_filedir
	fi
}

complete -F _blip blip
