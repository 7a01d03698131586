// SPDX-License-Identifier: MIT
/* Symbols, debug files and source lines, of files that the usual tools made. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "image/identity.h"
#include "image/image.h"
#include "stack/rig.h"

#define PID 5000000

static void shell(const char *script)
{
	ck_assert_msg(test_shell(NULL, "cd '%s' && { %s; } >&2", test_scratch("."), script) == 0,
		      "failed: %s", script);
}

/* Builds `source` as the scratch file "library". */
static void build(const char *compiler, const char *language, const char *source)
{
	char script[256];

	test_need_host();
	test_need_program(compiler);
	perfring_system_free(rig_system(NULL));
	test_write_file(test_scratch("source"), source, strlen(source));
	snprintf(script, sizeof(script),
		 "%s -O2 -g -w -shared -fPIC -x %s source -o library && cp library whole", compiler,
		 language);
	shell(script);
}

static struct perfring_system *map_library(const struct perfring_system_options *options)
{
	struct perfring_system *system = rig_system(options);

	rig_feed(system, rig_map(PID, test_scratch("library")));
	return system;
}

static perfring_frame frame_in(struct perfring_system *system, const char *function)
{
	return rig_frame(system, PID, RIG_BASE + rig_offset(test_scratch("whole"), function));
}

static const char *name_of(struct perfring_system *system, const char *function)
{
	return rig_symbol(system, frame_in(system, function))->name;
}

static const char two_functions[] =
	"struct { long a, b, c, d, e, f, g, h; } common; int shown(int x) { return x + 1; }\n"
	"static __attribute__((used, aligned(1))) int hidden(int x) { return x * 3; }\n"
	"int shown_too(int x) { return x + 2; }\n";

TEST(an_address_that_no_symbol_covers_is_an_offset)
{
	char expected[64];

	build("gcc", "c -fno-toplevel-reorder", two_functions);
	shell("strip library");

	struct perfring_system *system = map_library(NULL);
	const struct perfring_symbol *symbol = rig_symbol(system, frame_in(system, "hidden"));

	snprintf(expected, sizeof(expected), "library+0x%jx",
		 (uintmax_t)rig_offset(test_scratch("whole"), "hidden"));
	ck_assert_str_eq(name_of(system, "shown"), "shown");
	ck_assert_ptr_eq(rig_symbol(system, frame_in(system, "shown") + 1),
			 rig_symbol(system, frame_in(system, "shown")));
	ck_assert_str_eq(symbol->name, expected);
	ck_assert_ptr_null(symbol->mangled);
	ck_assert_str_eq(symbol->path, test_scratch("library"));
	perfring_system_free(system);
}
END_TEST

#define BY_ID                                                                                      \
	"id=$(readelf -n whole | sed -n 's/.*Build ID: \\(..\\)/\\1\\//p') && "                    \
	"mkdir -p folder/.build-id/${id%/*} && mv debug folder/.build-id/$id.debug"
/* As perf's build-id cache holds `file`, under `name`. */
#define IN_CACHE(file, name)                                                                       \
	"id=$(readelf -n whole | sed -n 's/.*Build ID: \\(..\\)/\\1\\//p') && "                    \
	"mkdir -p folder/.build-id/$id && cp " file " folder/.build-id/$id/" name
#define NO_ID "objcopy -R .note.gnu.build-id library && objcopy -R .note.gnu.build-id debug && "
#define LINK "objcopy --add-gnu-debuglink=debug library"

static const struct {
	const char *script;
	bool named, lines;
} debug_files[] = {
	{ BY_ID, true, true },
	{ "objcopy --compress-debug-sections debug && " BY_ID, true, true },
	{ IN_CACHE("debug", "debug"), true, true },
	{ IN_CACHE("whole", "elf"), true, true },
	{ IN_CACHE("library", "elf"), false, false },
	{ LINK, true, true },
	{ LINK " && mkdir .debug && mv debug .debug", true, true },
	{ LINK " && mkdir -p folder$PWD && mv debug folder$PWD", true, true },
	{ NO_ID LINK, true, true },
	{ NO_ID LINK " && echo >>debug", false, false },
	{ LINK " && gcc -O2 -g -shared -fPIC -Dhidden=other -x c source -o debug", false, false },
	{ LINK " && rm debug && mkfifo debug", false, false },
	{ "cp debug twin && dwz -m shared debug twin && " LINK, true, true },
	{ "cp debug twin && dwz -m shared debug twin && rm shared && mkfifo shared && " LINK, true,
	  false },
#ifdef PFR_HAVE_LZMA
	{ "strip -g debug && xz debug && objcopy --add-section .gnu_debugdata=debug.xz library",
	  true, false },
#endif
};

TEST_EACH(separate_debug_files, PFR_COUNT(debug_files))
{
	const struct perfring_source *lines;

	test_need_program("dwz");
	test_need_program("xz");
	build("gcc", "c", two_functions);
	shell("objcopy --only-keep-debug library debug && strip library && mkdir folder");
	shell(debug_files[_i].script);

	const struct perfring_system_options options = { sizeof(options),
							 .debug_folders = test_scratch("folder") };
	struct perfring_system *system = map_library(&options);

	ASSERT_HAS(name_of(system, "hidden"), debug_files[_i].named ? "hidden" : "library+0x");
	ck_assert_int_eq(perfring_system_source(system, frame_in(system, "hidden"), &lines, NULL),
			 debug_files[_i].lines);
	if (debug_files[_i].lines)
		ck_assert(lines->line == 2 && strcmp(lines->function, "hidden") == 0);
	perfring_system_free(system);
}
END_TEST

TEST(of_several_aliases_the_public_name_wins)
{
	build("gcc", "c",
	      "int __impl(int x) { return x * 7; }\n"
	      "int a_public_name(int) __attribute__((weak, alias(\"__impl\")));\n"
	      "int _other(int) __attribute__((alias(\"__impl\")));\n"
	      "static int loc(int) __attribute__((used, alias(\"__impl\")));\n");

	struct perfring_system *system = map_library(NULL);

	ck_assert_str_eq(name_of(system, "__impl"), "a_public_name");
	perfring_system_free(system);
}
END_TEST

TEST_EACH(inlined_calls_with_their_lines, 2)
{
	const struct perfring_source *lines = NULL;
	int count = 0;

	build(_i ? "clang++" : "g++", "c++",
	      "volatile int sink;\n"
	      "namespace deep { inline void leaf(int x) {\n"
	      "  sink = x * 5; }\n"
	      "inline void branch(int x) {\n"
	      "  leaf(x); } }\n"
	      "namespace top { void trunk(int x) {\n"
	      "  deep::branch(x); } }\n");

	struct perfring_system *system = map_library(NULL);
	const perfring_frame start = frame_in(system, "_ZN3top5trunkEi");

	for (unsigned int into = 0; into < 16 && count != 3; into++)
		count = ASSERT_OK(
			perfring_system_source(system, start + into, &lines, &test_error));
	ck_assert_int_eq(count, 3);
	ck_assert(lines[0].line == 3 && lines[1].line == 5 && lines[2].line == 7 &&
		  lines[2].column > 0);
	ASSERT_HAS(lines[0].function, "leaf");
	ASSERT_HAS(lines[1].function, "branch");
	ASSERT_HAS(lines[2].file, "source");
	ck_assert_str_eq(rig_symbol(system, start)->mangled, "_ZN3top5trunkEi");
#ifdef PFR_HAVE_DEMANGLE
	ck_assert_str_eq(lines[2].function, "top::trunk");
	ck_assert_str_eq(rig_symbol(system, start)->name, "top::trunk");
#endif
	perfring_system_free(system);
}
END_TEST

#ifdef PFR_HAVE_DEMANGLE
TEST_EACH(inlined_functions_without_mangled_names_have_their_scopes, 2)
{
	static const char *const expected[] = {
		"shop::count",
		"shop::(anonymous namespace)::Till::ring",
		"shop::serve::{source:6:",
		"shop::serve::{source:7:",
	};
	bool is_seen[PFR_COUNT(expected)] = { false };

	build("g++", _i ? "c++ -flto" : "c++",
	      "volatile int sink;\n"
	      "namespace shop { static inline void count(int x) { sink = x * 5; }\n"
	      "namespace { struct Till { void ring(int x); }; }\n"
	      "inline void Till::ring(int x) { sink = x * 7; }\n"
	      "void serve(int x) { count(x); Till().ring(x);\n"
	      "  [](int y) { sink = y * 9; }(x);\n"
	      "  { auto last = [&] { sink = x * 11; }; last(); } } }\n");

	struct perfring_system *system = map_library(NULL);
	const perfring_frame start = frame_in(system, "_ZN4shop5serveEi");

	for (uint64_t into = 0; into < rig_symbol(system, start)->size; into++) {
		const struct perfring_source *lines;

		if (ASSERT_OK(perfring_system_source(system, start + into, &lines, &test_error)) <
		    2)
			continue;
		for (size_t i = 0; i < PFR_COUNT(expected); i++)
			is_seen[i] |= strstr(lines->function, expected[i]) == lines->function;
	}
	for (size_t i = 0; i < PFR_COUNT(expected); i++)
		ck_assert_msg(is_seen[i], "no function starts with %s", expected[i]);
	perfring_system_free(system);
}
END_TEST

TEST(cxx_and_rust_names_are_demangled_within_a_limit)
{
	static const char *const names[][2] = {
		{ "_ZNSt6vectorIiSaIiEE9push_backERKi",
		  "std::vector<int, std::allocator<int> >::push_back" },
		{ "_Znwm@plt", "operator new@plt" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar" },
		{ "_Znonsense", "_Znonsense" },
	};
	char buffer[PFR_NAME_LIMIT], bomb[600], *end = stpcpy(bomb, "_Z1fI1AIiiE");

	for (size_t i = 0; i < PFR_COUNT(names); i++)
		ck_assert_str_eq(pfr_demangle(names[i][0], buffer), names[i][1]);
	/* Each argument is twice as long as the one before. */
	for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVW"; *digit; digit++)
		end += sprintf(end, "S0_IS%c_S%c_E", *digit, *digit);
	stpcpy(end, "Evv");
	ck_assert_uint_eq(strlen(pfr_demangle(bomb, buffer)), PFR_NAME_LIMIT - 1);
}
END_TEST

/* Returns `start`, then `piece` `count` times, then `end`. Free it. */
static char *repeat(const char *start, const char *piece, size_t count, const char *end)
{
	char *text = malloc(strlen(start) + count * strlen(piece) + strlen(end) + 1);
	char *at = stpcpy(text, start);

	for (size_t i = 0; i < count; i++)
		at = stpcpy(at, piece);
	stpcpy(at, end);
	return text;
}

TEST(a_long_mangled_name_is_demangled_as_by_binutils)
{
	char buffer[PFR_NAME_LIMIT], *expected;
	char *name = repeat("_ZN5outer4callIJ", "N5space8argumentE", 200, "EEEvv");

	test_need_host();
	test_need_program("c++filt");
	ck_assert_uint_gt(strlen(name), 3000);
	ck_assert_int_eq(
		test_shell(&expected, "printf %%s %s | c++filt -p --no-recurse-limit", name), 0);
	ASSERT_HAS(expected, "outer::call<space::argument, ");
	ck_assert_str_eq(pfr_demangle(name, buffer), expected);
	free(expected);
	free(name);
}
END_TEST

/* The deepest nesting that a length allows must never overflow the stack, whatever its size. */
static void *demangle_long_names(void *unused)
{
	char buffer[PFR_NAME_LIMIT];
	char *parameters = repeat("_ZN5outer4callE", "N5space8argumentE", 1000, "");

	ck_assert_str_eq(pfr_demangle(parameters, buffer), "outer::call");
	free(parameters);
	for (size_t depth = 1100; depth < 200000; depth += depth / 2) {
		char *pointers = repeat("_Z1fI", "P", depth, "iE");
		char *expressions = repeat("_Z1fIX", "ng", depth / 2, "Li1EEE");
		char *packs = repeat("_Z1fI", "J", depth, "");

		pfr_demangle(pointers, buffer);
		pfr_demangle(expressions, buffer);
		pfr_demangle(packs, buffer);
		free(pointers);
		free(expressions);
		free(packs);
	}
	return unused;
}

TEST_EACH(long_names_are_safe_on_a_small_stack_too, 3)
{
	static const size_t stack_sizes[] = { 512 << 10, 2 << 20, 8 << 20 };
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, stack_sizes[_i]);
	ck_assert_int_eq(pthread_create(&thread, &attributes, demangle_long_names, NULL), 0);
	pthread_join(thread, NULL);
	pthread_attr_destroy(&attributes);
}
END_TEST
#endif

TEST(offsets_and_build_ids_are_those_of_binutils)
{
	struct perfring_build_id id;
	uint64_t offset;
	char *expected, hex[41] = "";

	build("gcc", "c -Wl,-Ttext-segment=0x500000", two_functions);
	test_shell(&expected,
		   "objdump -dF '%s' | sed -n 's/.* <hidden> (File Offset: \\(.*\\)):/\\1/p'",
		   test_scratch("whole"));
	ck_assert_uint_eq(rig_offset(test_scratch("whole"), "hidden"),
			  strtoull(expected, NULL, 16));
	free(expected);
	ASSERT_FAILS(pfr_symbol_offset(&offset, test_scratch("whole"), "hid", &test_error), ENOENT,
		     "no function named 'hid'");
	ASSERT_FAILS(pfr_symbol_offset(&offset, test_scratch("source"), "hid", &test_error),
		     ENOEXEC, "not an ELF");

	id = rig_build_id(test_scratch("whole"));
	for (size_t i = 0; i < id.size; i++)
		snprintf(hex + 2 * i, 3, "%02x", id.bytes[i]);
	test_shell(&expected, "readelf -n '%s'", test_scratch("whole"));
	ck_assert_uint_eq(id.size, 20);
	ASSERT_HAS(expected, hex);
	free(expected);
	ck_assert(pfr_kernel_build_id(&id) == 0 && id.size > 0);
}
END_TEST
