"""Commands that allocate a lot and print the same every time. `scale` 100 is half a second."""

from harness import ROOT

WORKLOADS = ROOT / "bench/workloads"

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


# Each allocates over 400 MB in all, and keeps little.
CHURNERS = {
    "lua": ["lua5.4", "-e", """
        local kept, sum, text = {}, 0, ("x"):rep(1000)
        for i = 1, 400000 do
          kept[i % 100] = {text .. i}
          sum = sum + #kept[1][1]
        end
        print(sum)"""],
    "python": ["env", "PYTHONMALLOC=malloc", "python3", "-c", """if True:
        kept = {}
        for i in range(400000):
            kept[i % 100] = ["x" * 1000 + str(i)]
        print(hash(tuple(int(each[0][1000:]) for each in kept.values())))"""],
    "perl": ["perl", "-e", r"""
        my @kept;
        $kept[$_ % 100] = ["x" x 1200 . $_] for 1 .. 400000;
        print unpack("%32C*", join "", map { @$_ } @kept), "\n";"""],
    "jq": ["jq", "-n", """("x" * 1000) as $x | reduce range(400000) as $i ([];
        .[$i % 100] = {text: ($x + ($i | tostring))}) | map(.text[1000:]) | add"""],
    "sqlite": ["sqlite3", ":memory:", """
        create table kept(slot integer primary key, text);
        with recursive numbers(i) as (select 1 union all select i + 1 from numbers where i < 150000)
        replace into kept select i % 100, hex(zeroblob(1500)) || i from numbers;
        select sum(substr(text, 3001)) from kept;"""],
}


def commands(scale):
    def script(text):
        return ["bash", "-e", "-o", "pipefail", "-c", text, WORKLOADS, str(scale)]

    python = ["python3", f"{WORKLOADS}/documents.py", str(scale)]
    return {
        "lua": ["lua5.4", f"{WORKLOADS}/interpreter.lua", str(scale)],
        "python": ["env", "PYTHONMALLOC=malloc", *python],
        "python_pymalloc": python,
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
