# The programs that run.py measures. None of them names an allocator: the runner preloads it.

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

filegroup(
    name = "workloads",
    srcs = glob(["workloads/*.*"]),
    visibility = ["//tests:__subpackages__"],
)

cc_library(
    name = "support",
    hdrs = glob(["support/*.h"]),
    linkopts = ["-pthread"],
)

cc_library(
    name = "flags",
    linkopts = [
        "-labsl_flags_parse",
        "-labsl_flags_internal",
        "-labsl_flags_marshalling",
        "-labsl_flags_reflection",
    ],
)

MALLOC_PROGRAMS = {
    "bare_pairs": "synthetic",
    "containers": "synthetic",
    "control": "collector",
    "footprint": "synthetic",
    "large_buffers": "synthetic",
    "malloc_pairs": "synthetic",
    "many_threads": "synthetic",
    "mixed_sizes": "synthetic",
    "phases": "synthetic",
    "producer_consumer": "synthetic",
    "random_frees": "synthetic",
    "read_bandwidth": "synthetic",
    "steady_leak": "leaks",
    "swapping": "synthetic",
    "threaded_server": "synthetic",
}

[
    cc_binary(
        name = name,
        srcs = ["%s/%s.cc" % (folder, name)],
        deps = [":support"],
    )
    for name, folder in MALLOC_PROGRAMS.items()
]

cc_library(
    name = "loads",
    hdrs = [
        "collector/forest.h",
        "collector/graph.h",
        "collector/heap.h",
        "collector/tree.h",
    ],
    deps = [":support"],
)

cc_library(
    name = "boehm_heap",
    srcs = ["collector/boehm_heap.cc"],
    linkopts = ["-lgc"],
    deps = [":loads"],
    alwayslink = True,
)

cc_library(
    name = "tidemark_heap",
    srcs = ["collector/tidemark_heap.cc"],
    hdrs = ["collector/tidemark_stats.h"],
    deps = [
        ":loads",
        "//:tidemark_lib",
    ],
    alwayslink = True,
)

cc_library(
    name = "churn",
    srcs = ["collector/churn.cc"],
    deps = [
        ":flags",
        ":loads",
    ],
)

cc_library(
    name = "marking",
    srcs = ["collector/marking.cc"],
    deps = [":loads"],
)

[
    cc_binary(
        name = "%s_%s" % (program, collector),
        deps = [
            ":" + program,
            ":%s_heap" % collector,
        ],
    )
    for program in [
        "churn",
        "marking",
    ]
    for collector in [
        "boehm",
        "tidemark",
    ]
]

cc_binary(
    name = "cycle_cost",
    srcs = ["collector/cycle_cost.cc"],
    deps = [
        ":flags",
        ":tidemark_heap",
    ],
)

cc_binary(
    name = "cliffs",
    srcs = ["collector/cliffs.cc"],
    deps = [":tidemark_heap"],
)

cc_binary(
    name = "live_scan",
    srcs = ["leaks/live_scan.cc"],
    deps = [
        ":support",
        "//:tidemark_lib",
    ],
)

cc_binary(
    name = "libstall_probe.so",
    srcs = ["collector/stall_probe.c"],
    linkshared = True,
    local_defines = ["_GNU_SOURCE"],
    deps = ["//include"],
)

# The benchmarks must run and agree. No timing is asserted. The instructions suite is left out,
# because valgrind is slow to start.
sh_test(
    name = "smoke_test",
    size = "medium",
    srcs = ["run.py"],
    args = [
        "--quick",
        "--bin-dir=.",
        "--peers=mimalloc,boehm",
        "malloc",
        "footprint",
        "collector",
        "clients",
        "cliffs",
        "young",
        "marking",
        "growth",
        "leaks",
    ],
    data = glob(["runner/**/*.py"]) + MALLOC_PROGRAMS.keys() + [
        ":churn_boehm",
        ":churn_tidemark",
        ":cliffs",
        ":cycle_cost",
        ":libstall_probe.so",
        ":live_scan",
        ":marking_boehm",
        ":marking_tidemark",
        ":workloads",
        "//:libtidemark.so",
        "//:libtidemark-gc.so",
    ],
    env = {"PYTHONDONTWRITEBYTECODE": "1"},
)
