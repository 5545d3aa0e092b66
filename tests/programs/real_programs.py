"""Commands that allocate a lot and print the same every time. `scale` 100 is half a second."""

from support import absolute

WORKLOADS = absolute("bench/workloads")

GIT = """
    git init -q -b main repository && cd repository
    export GIT_{AUTHOR,COMMITTER}_{NAME=test,EMAIL=test@example.invalid,DATE='1700000000 +0000'}
    for i in 1 2 3; do
      seq 1 $i 40000 >numbers && cp -rL "$0" "copy$i" && git add . && git commit -qm "Step $i"
    done
    git gc -q && git log --stat && git diff HEAD~2 | cksum && git grep -c scale
"""

# By valgrind too, git's commit, diff and gc do leak.
GIT_READING = """
    (unset LD_PRELOAD; %s) >/dev/null
    cd repository && git log --stat && git grep -c scale && git rev-list --objects --all
""" % GIT

REDIS = """
    redis-server --port 0 --unixsocket socket --save '' --enable-debug-command local >log &
    server=$!
    unset LD_PRELOAD
    trap 'kill $server' ERR
    until redis-cli -s socket ping &>/dev/null; do kill -0 $server; sleep 0.02; done
    lua5.4 "$0/redis_commands.lua" "$1" | redis-cli -s socket --pipe
    redis-cli -s socket debug digest
    redis-cli -s socket shutdown nosave
    wait $server
"""

BASH = """
    declare -A counts
    for ((i = 0; i < $1 * 600; ++i)); do word="w$((i * i % 997))"; counts[$word]+="${i: -1}"; done
    echo "${#counts[@]} ${counts[w1]}"
"""

COMPILE = """
    echo '#include <vector>
          int f(int n) { std::vector<int> v(n); v.push_back(1); return v.size(); }' |
      g++ -O2 -S -xc++ -o - -
"""

XZ = "seq 400000 | xz -T2 -1 --block-size=256KiB | tee packed | xz -d | cksum && cksum packed"


def commands(scale):
    def script(text):
        return ["bash", "-e", "-o", "pipefail", "-c", text, WORKLOADS, str(scale)]

    return {
        "lua": ["lua5.4", f"{WORKLOADS}/interpreter.lua", str(scale)],
        "python": ["env", "PYTHONMALLOC=malloc", "python3", f"{WORKLOADS}/documents.py", str(scale)],
        "python_pymalloc": ["python3", f"{WORKLOADS}/documents.py", str(scale)],
        "perl": ["perl", f"{WORKLOADS}/access_log.pl", str(scale)],
        "jq": ["jq", "-nr", "--argjson", "scale", str(scale), "-f", f"{WORKLOADS}/events.jq"],
        "sqlite": ["sqlite3", "-cmd", f".parameter set @scale {scale}", ":memory:",
                   f".read {WORKLOADS}/orders.sql"],
        "bash": script(BASH),
        "git": script(GIT),
        "git_reading": script(GIT_READING),
        "g++": script(COMPILE),
        "xz": script(XZ),
        "redis": script(REDIS),
    }
