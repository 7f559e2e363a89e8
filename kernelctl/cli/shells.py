"""Completion scripts. They hold every fixed word, and start kernelctl only for cache entries."""

from collections.abc import Callable, Mapping, Sequence
from shlex import quote
from typing import NamedTuple


class Candidates(NamedTuple):
    words: tuple[str, ...] = ()
    files: bool = False
    folders: bool = False
    entries: bool = False  # the ids and names in the cache


class Flag(NamedTuple):
    spellings: tuple[str, ...]
    help: str
    value: Candidates | None


class Page(NamedTuple):
    """What can follow one command. `path` is "" for kernelctl itself, or such as "cache ls"."""

    path: str
    commands: Mapping[str, str]  # with their summaries
    flags: Sequence[Flag]
    operands: Candidates


_NOTICE = "# Made by `kernelctl completion --into completions`. Do not edit."
# Only plain names are offered, so that no shell expands text that came from a kernel's file.
_ENTRY_FILTER = r"""sed -nE 's/^ *"(id|name)": "([A-Za-z0-9_.-]+)",?$/\2/p'"""


def _kind(candidates: Candidates) -> str:
    return next((kind for kind in ("entries", "files", "folders") if getattr(candidates, kind)), "")


def _tables(pages: Sequence[Page], describe: Callable[[Page], str]) -> str:
    """Two functions that bash and zsh both read: what a command takes, and what an option does."""
    lines = ["_kernelctl_command() {", '    case "$1" in']
    for page in pages:
        words = quote(" ".join(page.operands.words))
        lines.append(f"        {quote(page.path)})\n{describe(page)}")
        lines.append(f"            choices={words} kind={quote(_kind(page.operands))} ;;")
    lines += ["        *) return 1 ;;", "    esac", "}", "", "_kernelctl_value() {"]
    lines.append('    case "$1 $2" in')
    patterns: dict[Candidates, list[str]] = {}
    for page in pages:
        for spellings, _, value in page.flags:
            if value is not None:
                patterns.setdefault(value, []).extend(quote(f"{page.path} {x}") for x in spellings)
    for value, cases in patterns.items():
        lines.append(f"        {'|'.join(cases)})")
        words = quote(" ".join(value.words))
        lines.append(f"            choices={words} kind={quote(_kind(value))} ;;")
    return "\n".join([*lines, "        *) return 1 ;;", "    esac", "}"])


_BASH = r"""
_kernelctl() {
    local line=${COMP_LINE:0:COMP_POINT} typed word current='' option='' context=''
    local commands flags choices kind
    local -a cache=()
    # COMP_WORDS is split at = and :, which our operands hold.
    read -a typed <<< "$line"
    if [[ $line != *[[:space:]] || $line == *'\ ' ]]; then
        current=${typed[${#typed[@]} - 1]}
        unset "typed[${#typed[@]} - 1]"
    fi
    for word in "${typed[@]:1}"; do
        if [[ $option ]]; then
            [[ $option == --cache-dir ]] && cache=(--cache-dir "$word")
            option=''
        elif _kernelctl_value "$context" "$word"; then
            option=$word
        elif _kernelctl_command "${context:+$context }$word"; then
            context=${context:+$context }$word
        fi
    done
    _kernelctl_command "$context"
    if [[ -z $option && $current == --*=* ]]; then
        option=${current%%=*} current=${current#*=}
    fi
    if [[ $option ]]; then
        _kernelctl_value "$context" "$option" || return 0
    elif [[ $current == -* ]]; then
        choices=$flags kind=''
    elif [[ $commands ]]; then
        choices=$commands
    elif [[ $kind == files && $current == *=* ]]; then
        choices='' current=${current#*=}
    fi
    if [[ $kind == entries ]]; then
        choices=$(kernelctl cache ls --json "${cache[@]}" 2>/dev/null | ENTRY_FILTER)
    fi
    COMPREPLY=()
    while IFS= read -r word; do
        [[ $word == *= ]] && compopt -o nospace 2>/dev/null
        # Readline replaces only what follows the last colon.
        [[ $current == *:* && $COMP_WORDBREAKS == *:* ]] && word=${word#"${current%:*}:"}
        COMPREPLY+=("$word")
    done < <(
        compgen -W "$choices" -- "$current"
        [[ $kind == files ]] && compgen -f -- "$current"
        [[ $kind == folders ]] && compgen -d -- "$current"
    )
    [[ $kind == files || $kind == folders ]] && compopt -o filenames 2>/dev/null
    return 0
}

complete -F _kernelctl kernelctl
"""


def _bash(pages: Sequence[Page]) -> str:
    def describe(page: Page) -> str:
        flags = " ".join(spelling for flag in page.flags for spelling in flag.spellings)
        return f"            commands={quote(' '.join(page.commands))} flags={quote(flags)}"

    return f"{_NOTICE}\n\n{_tables(pages, describe)}\n" + _BASH.replace(
        "ENTRY_FILTER", _ENTRY_FILTER
    )


_ZSH = r"""
_kernelctl() {
    local word option='' within='' choices kind
    local -a subcommands flags cache
    for word in "${(@Q)words[2,CURRENT-1]}"; do
        if [[ -n $option ]]; then
            [[ $option == --cache-dir ]] && cache=(--cache-dir "$word")
            option=''
        elif _kernelctl_value "$within" "$word"; then
            option=$word
        elif _kernelctl_command "${within:+$within }$word"; then
            within=${within:+$within }$word
        fi
    done
    _kernelctl_command "$within"
    if [[ -z $option && $PREFIX == --*=* ]]; then
        option=${PREFIX%%=*}
        compset -P 1 '*='
    fi
    if [[ -n $option ]]; then
        _kernelctl_value "$within" "$option" || return 1
    elif [[ $PREFIX == -* ]]; then
        _describe -t options option flags
        return
    elif (( $#subcommands )); then
        _describe -t commands command subcommands
        return
    elif [[ $kind == files ]] && compset -P 1 '*='; then
        choices=''
    fi
    if [[ $kind == entries ]]; then
        choices=$(kernelctl cache ls --json "${cache[@]}" 2>/dev/null | ENTRY_FILTER)
    fi
    local -a suffix
    [[ $choices == *= ]] && suffix=(-S '')
    local found=1
    compadd "${suffix[@]}" -- ${=choices} && found=0
    [[ $kind == files ]] && _files && found=0
    [[ $kind == folders ]] && _files -/ && found=0
    return found
}

if [[ $funcstack[1] == _kernelctl && $zsh_eval_context[-1] == loadautofunc ]]; then
    _kernelctl "$@"
else
    compdef _kernelctl kernelctl
fi
"""


def _zsh(pages: Sequence[Page]) -> str:
    def array(name: str, pairs: Mapping[str, str]) -> str:
        items = "".join(f"\n{' ' * 16}{quote(f'{key}:{text}')}" for key, text in pairs.items())
        return f"            {name}=({items})"

    def describe(page: Page) -> str:
        flags = {spelling: flag.help for flag in page.flags for spelling in flag.spellings}
        return f"{array('subcommands', page.commands)}\n{array('flags', flags)}"

    heading = f"#compdef kernelctl\n{_NOTICE}\n\n"
    return f"{heading}{_tables(pages, describe)}\n" + _ZSH.replace("ENTRY_FILTER", _ENTRY_FILTER)


_FISH = r"""
# Whether the words so far select exactly this command.
function __kernelctl_at
    set -l known PATHS
    set -l within
    for word in (commandline -opc)[2..]
        contains -- (string join ' ' -- $within $word) $known; or break
        set -a within $word
    end
    test "$within" = "$argv"
end

function __kernelctl_entries
    set -l words (commandline -opc)
    set -l cache
    if set -l at (contains -i -- --cache-dir $words)
        set cache --cache-dir $words[(math $at + 1)]
    end
    kernelctl cache ls --json $cache 2>/dev/null | ENTRY_FILTER
end

complete -c kernelctl -f
"""


def _fish_quote(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def _fish_candidates(candidates: Candidates) -> str:
    words = list(candidates.words)
    words += ["(__kernelctl_entries)"] * candidates.entries
    words += ["(__fish_complete_directories)"] * candidates.folders
    listed = f" -a {_fish_quote(' '.join(words))}" if words else ""
    return ("-F" if candidates.files else "-f") + listed


def _fish(pages: Sequence[Page]) -> str:
    known = " ".join(_fish_quote(page.path) for page in pages if page.path)
    lines = [_NOTICE, _FISH.replace("PATHS", known).replace("ENTRY_FILTER", _ENTRY_FILTER)]
    for page in pages:
        start = f"complete -c kernelctl -n {_fish_quote(f'__kernelctl_at {page.path}'.strip())}"
        lines += [f"{start} -a {name} -d {_fish_quote(x)}" for name, x in page.commands.items()]
        if page.operands != Candidates():
            lines.append(f"{start} {_fish_candidates(page.operands)}")
        for spellings, help, value in page.flags:
            names = " ".join(f"-l {x[2:]}" if x[1] == "-" else f"-s {x[1:]}" for x in spellings)
            takes = "" if value is None else f" -r {_fish_candidates(value)}"
            lines.append(f"{start} {names}{takes} -d {_fish_quote(help)}")
    return "\n".join(lines) + "\n"


# For each shell, the name of its file and what writes it.
SHELLS: dict[str, tuple[str, Callable[[Sequence[Page]], str]]] = {
    "bash": ("kernelctl.bash", _bash),
    "zsh": ("_kernelctl", _zsh),
    "fish": ("kernelctl.fish", _fish),
}
