#!/bin/sh
# One turn from a plain shell, with jq. It allows edits, and denies all else that needs approval.
#     sh lines.sh "PROMPT" [--model PROVIDER/MODEL ...]
set -eu
prompt=${1:?give a prompt}
shift

pipes=$(mktemp -d)
trap 'exec 3>&- 4<&-; wait; rm -r "$pipes"' EXIT # the daemon ends when its stdin closes
mkfifo "$pipes/in" "$pipes/out"
turngate serve --framing lines "$@" <"$pipes/in" >"$pipes/out" &
exec 3>"$pipes/in" 4<"$pipes/out"

field() { printf '%s\n' "$message" | jq -r "$1"; }

# Sends a request, and reads up to its answer, which is left in $message.
request() {
    printf '{"jsonrpc":"2.0","id":"%s","method":"%s","params":%s}\n' "$1" "$1" "$2" >&3
    while IFS= read -r message <&4; do
        case $message in *'"id"'*) ;; *) continue ;; esac # spares a jq for most notifications
        case $(field '.method // if .error then "error" else "result" end') in
        result) return ;;
        error) field '.error.message | tojson' >&2 && exit 2 ;;
        approval/request)
            field '{jsonrpc, id, result: {decision: (if .params.diff then "allow" else "deny" end)}}
                | tojson' >&3
            ;;
        esac
    done
    echo "The daemon has ended." >&2
    exit 2
}

request initialize '{"capabilities":{"experimental":{"turngate":{"approvals":true,"questions":false}}}}'
request session/new "$(jq -nc --arg cwd "$PWD" '{$cwd}')"
request turn/run "$(jq -nc --arg sessionId "$(field .result.sessionId)" --arg input "$prompt" \
    '{$sessionId, $input}')"
field '.result | {reason, text} | tojson'
[ "$(field .result.reason.kind)" = completed ]
