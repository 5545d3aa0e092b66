load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_test")
load("//tests/support:python_test.bzl", "python_test")

cc_binary(
    name = "libnever_free.so",
    testonly = True,
    srcs = ["never_free.c"],
    linkshared = True,
    deps = ["//include"],
)

cc_binary(
    name = "libcompare_stacks.so",
    testonly = True,
    srcs = ["compare_stacks.cc"],
    copts = ["-g0"],
    linkshared = True,
    deps = ["//profiler"],
)

cc_test(
    name = "idle_test",
    size = "medium",
    srcs = ["idle_test.c"],
    deps = ["//:tidemark_lib"],
)

[python_test(
    name = test[:-len(".py")],
    data = [
        "real_programs.py",
        ":libcompare_stacks.so",
        ":libnever_free.so",
        "//:libtidemark.so",
        "//:tidemark",
        "//bench:workloads",
        "//include:tidemark.h",
        "//shim:exports.lds",
    ],
) for test in glob(
    ["*_test.py"],
    exclude = ["languages_test.py"],
)]

python_test(
    name = "languages_test",
    data = [
        "leaky_crate.rs",
        "leaky_extension.c",
        "//:libtidemark.so",
        "//:tidemark",
    ],
)
