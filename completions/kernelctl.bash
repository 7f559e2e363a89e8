# Made by `kernelctl completion --into completions`. Do not edit.

_kernelctl_command() {
    case "$1" in
        '')
            commands='run compile inspect bench tune cache demangle targets new completion' flags='--version -h --help'
            choices='' kind='' ;;
        run)
            commands='' flags='-o --output --check --expect --rtol --atol --max-mismatch --inputs --target --set --threads --seed --timeout --trace --no-cache --cache-dir --format --json -h --help'
            choices='black_scholes blur dot gelu histogram jacobi layernorm mandelbrot matmul nbody saxpy softmax spmv transpose' kind=files ;;
        compile)
            commands='' flags='--emit -o --output --require --inputs --target --set --threads --seed --timeout --trace --no-cache --cache-dir --format --json -h --help'
            choices='black_scholes blur dot gelu histogram jacobi layernorm mandelbrot matmul nbody saxpy softmax spmv transpose' kind=files ;;
        inspect)
            commands='' flags='--show --inputs --target --set --threads --seed --timeout --trace --no-cache --cache-dir --format --json -h --help'
            choices='black_scholes blur dot gelu histogram jacobi layernorm mandelbrot matmul nbody saxpy softmax spmv transpose' kind=files ;;
        bench)
            commands='' flags='--against --save --baseline --max-slowdown --fail-inconclusive --budget --plot --counters --limits --inputs --target --set --threads --seed --timeout --trace --no-cache --cache-dir --format --json -h --help'
            choices='black_scholes blur dot gelu histogram jacobi layernorm mandelbrot matmul nbody saxpy softmax spmv transpose' kind=files ;;
        tune)
            commands='' flags='--budget --inputs --target --set --threads --seed --timeout --trace --no-cache --cache-dir --format --json -h --help'
            choices='black_scholes blur dot gelu histogram jacobi layernorm mandelbrot matmul nbody saxpy softmax spmv transpose' kind=files ;;
        cache)
            commands='ls inspect clear stats verify prune export import dir' flags='-h --help'
            choices='' kind='' ;;
        'cache ls')
            commands='' flags='--cache-dir --format --json -h --help'
            choices='' kind='' ;;
        'cache inspect')
            commands='' flags='--show --cache-dir --format --json -h --help'
            choices='' kind=entries ;;
        'cache clear')
            commands='' flags='--cache-dir --format --json -h --help'
            choices='' kind=entries ;;
        'cache stats')
            commands='' flags='--cache-dir --format --json -h --help'
            choices='' kind='' ;;
        'cache verify')
            commands='' flags='--repair --cache-dir --format --json -h --help'
            choices='' kind='' ;;
        'cache prune')
            commands='' flags='--max-size --max-age --dry-run --cache-dir --format --json -h --help'
            choices='' kind='' ;;
        'cache export')
            commands='' flags='--cache-dir --format --json -h --help'
            choices='' kind=entries ;;
        'cache import')
            commands='' flags='--cache-dir --format --json -h --help'
            choices='' kind=files ;;
        'cache dir')
            commands='' flags='--cache-dir --format --json -h --help'
            choices='' kind='' ;;
        demangle)
            commands='' flags='--format --json -h --help'
            choices='' kind='' ;;
        targets)
            commands='' flags='--format --json -h --help'
            choices='' kind='' ;;
        new)
            commands='' flags='--format --json -h --help'
            choices='' kind=files ;;
        completion)
            commands='' flags='--into -h --help'
            choices='bash zsh fish' kind='' ;;
        *) return 1 ;;
    esac
}

_kernelctl_value() {
    case "$1 $2" in
        'run -o'|'run --output'|'run --expect'|'run --inputs'|'run --trace'|'compile -o'|'compile --output'|'compile --inputs'|'compile --trace'|'inspect --inputs'|'inspect --trace'|'bench --save'|'bench --baseline'|'bench --plot'|'bench --inputs'|'bench --trace'|'tune --inputs'|'tune --trace')
            choices='' kind=files ;;
        'run --rtol'|'run --atol'|'run --max-mismatch'|'run --threads'|'run --seed'|'run --timeout'|'compile --threads'|'compile --seed'|'compile --timeout'|'inspect --threads'|'inspect --seed'|'inspect --timeout'|'bench --max-slowdown'|'bench --budget'|'bench --threads'|'bench --seed'|'bench --timeout'|'tune --budget'|'tune --threads'|'tune --seed'|'tune --timeout'|'cache prune --max-size'|'cache prune --max-age')
            choices='' kind='' ;;
        'run --target'|'compile --target'|'inspect --target'|'bench --target'|'tune --target')
            choices='cpu cpu:x86-64 cpu:x86-64-v2 cpu:x86-64-v3 cpu:x86-64-v4 cpu:aarch64 cuda cuda:sm_80 cuda:sm_90 vulkan vulkan:portable' kind='' ;;
        'run --set'|'compile --set'|'inspect --set'|'bench --set'|'tune --set')
            choices='name= checked= fast_math= debug= lanes= unroll= tile= workgroup=' kind='' ;;
        'run --cache-dir'|'compile --cache-dir'|'inspect --cache-dir'|'bench --cache-dir'|'tune --cache-dir'|'cache ls --cache-dir'|'cache inspect --cache-dir'|'cache clear --cache-dir'|'cache stats --cache-dir'|'cache verify --cache-dir'|'cache prune --cache-dir'|'cache export --cache-dir'|'cache import --cache-dir'|'cache dir --cache-dir'|'completion --into')
            choices='' kind=folders ;;
        'run --format'|'compile --format'|'inspect --format'|'bench --format'|'tune --format'|'cache ls --format'|'cache inspect --format'|'cache clear --format'|'cache stats --format'|'cache verify --format'|'cache prune --format'|'cache export --format'|'cache import --format'|'cache dir --format'|'demangle --format'|'targets --format'|'new --format')
            choices='table json toml markdown' kind='' ;;
        'compile --emit')
            choices='ir llvm asm obj so header ptx spirv' kind='' ;;
        'compile --require')
            choices='vectorized no-checks' kind='' ;;
        'inspect --show'|'cache inspect --show')
            choices='source ir llvm asm ptx spirv' kind='' ;;
        'bench --against')
            choices='black_scholes blur dot gelu histogram jacobi layernorm mandelbrot matmul nbody saxpy softmax spmv transpose' kind=files ;;
        'bench --limits')
            choices='kept fresh none' kind='' ;;
        *) return 1 ;;
    esac
}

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
        choices=$(kernelctl cache ls --json "${cache[@]}" 2>/dev/null | sed -nE 's/^ *"(id|name)": "([A-Za-z0-9_.-]+)",?$/\2/p')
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
