load("@rules_cc//cc:defs.bzl", "cc_library")
load("//packaging:version.bzl", "VERSION")

# In the order in which they run.
PAGE_SCRIPTS = ["page/%s.js" % name for name in [
    "common",
    "findings",
    "map",
    "flame",
    "charts",
    "memory",
    "holders",
    "memory_history",
    "main",
]]

# A report may have a million sites, so the code is optimised. Little debug information keeps the
# build quick.
COPTS = [
    "-O2",
    "-g1",
    "-std=c++20",
]

exports_files([
    "tidemark.1",
    "tidemark.bash",
])

genrule(
    name = "page",
    srcs = [
        "page/page.css",
        "page/page.html",
    ] + PAGE_SCRIPTS,
    outs = ["page.inc"],
    cmd = """
        { printf 'R"page('
          sed -e '/^@STYLE@$$/r $(location page/page.css)' %s -e '/^@[A-Z]*@$$/d' \
              $(location page/page.html)
          echo ')page"'
        } >$@
    """ % " ".join(["-e '/^@SCRIPT@$$/r $(location %s)'" % script for script in PAGE_SCRIPTS]),
)

genrule(
    name = "profile_sources",
    srcs = ["profile.proto"],
    outs = [
        "profile.pb.cc",
        "profile.pb.h",
    ],
    cmd = "protoc --proto_path=$$(dirname $<) --cpp_out=$(RULEDIR) $<",
)

cc_library(
    name = "profile",
    srcs = ["profile.pb.cc"],
    hdrs = ["profile.pb.h"],
    copts = COPTS,
    linkstatic = True,
    deps = ["//third_party:protobuf"],
)

FOLDERS = [
    "commands",
    "formats",
    "memory",
    "report",
    "symbols",
]

# Most of the compiler's time goes on library headers, so each folder is compiled as one file.
[genrule(
    name = folder + "_joined",
    srcs = glob([folder + "/*.cc"]),
    outs = [folder + "_joined.cc"],
    cmd = "printf '#include \"%s\"\\n' $(SRCS) >$@",
) for folder in FOLDERS]

cc_library(
    name = "core",
    srcs = glob(
        ["*.cc"],
        exclude = ["main.cc"],
    ) + [folder + "_joined.cc" for folder in FOLDERS] + ["page.inc"],
    hdrs = glob(["**/*.h"]),
    copts = COPTS + ["-Wno-subobject-linkage"],
    linkstatic = True,
    textual_hdrs = glob(["*/*.cc"]),
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":profile",
        "//host",
        "//shim/options",
        "//third_party:abseil_strings",
        "//third_party:json",
        "//third_party:libdw",
        "//third_party:libiberty",
    ],
)

cc_library(
    name = "main",
    srcs = ["main.cc"],
    copts = COPTS,
    linkstatic = True,
    local_defines = ['TIDEMARK_VERSION=\\"%s\\"' % VERSION],
    visibility = ["//:__pkg__"],
    deps = [":core"],
)
