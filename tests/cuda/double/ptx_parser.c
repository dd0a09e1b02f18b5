/* Turns PTX text into instructions. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ptx.h"

/* In the order of their enums. */
static const char* const opcodes[] = {"mov", "ld",  "st",     "add", "sub", "mul",  "mad",
                                      "and", "or",  "xor",    "min", "max", "setp", "selp",
                                      "bra", "ret", "membar", "bar", NULL};
static const char* const modifiers[] = {"",   "param", "lo",  "wide",     "rn",  "eq",   "ne",
                                        "lt", "ge",    "nan", "volatile", "sys", "sync", NULL};
static const char* const specials[] = {"%tid.x", "%ntid.x", "%ctaid.x", "%nctaid.x", NULL};

static const char* rest;
static char token[longest_name];

static void expect_that(bool holds, const char* rule) {
  char text[160];
  if (holds) return;
  snprintf(text, sizeof text, "%s, near '%s'", rule, token);
  breach("cuModuleLoadData", text);
}

static bool is_in_word(char c) { return isalnum(c) || c == '_' || c == '.' || c == '%'; }

static void advance(void) {
  while (isspace(*rest)) ++rest;
  size_t length = 0;
  while (is_in_word(rest[length])) ++length;
  if (length == 0 && *rest != '\0') length = 1;
  expect_that(length < sizeof token, "a word is too long");
  memcpy(token, rest, length);
  token[length] = '\0';
  rest += length;
}

static bool take(const char* wanted) {
  if (strcmp(token, wanted) != 0) return false;
  advance();
  return true;
}

static void expect(const char* wanted) { expect_that(take(wanted), "the syntax is wrong"); }

static uint64_t take_number(void) {
  char* end = NULL;
  const uint64_t number = strtoull(token, &end, 0);
  expect_that(end != token && *end == '\0', "a number is missing");
  advance();
  return number;
}

static int find(const char* const* list, const char* word) {
  for (int i = 0; list[i] != NULL; ++i) {
    if (strcmp(list[i], word) == 0) return i;
  }
  return -1;
}

static int name_of(CUfunction kernel, const char* text) {
  for (int i = 0; i < kernel->name_count; ++i) {
    if (strcmp(kernel->names[i].text, text) == 0) return i;
  }
  expect_that(kernel->name_count < most_names, "there are too many names");
  snprintf(kernel->names[kernel->name_count].text, longest_name, "%s", text);
  return kernel->name_count++;
}

static int take_name(CUfunction kernel) {
  const int name = name_of(kernel, token);
  advance();
  return name;
}

static void declare(CUfunction kernel, int name, unsigned bits, uint64_t value) {
  expect_that(!kernel->names[name].is_declared, "a name is declared twice");
  kernel->names[name].is_declared = true;
  kernel->names[name].bits = bits;
  kernel->names[name].value = value;
}

static void parse_registers(CUfunction kernel) {
  const unsigned bits = take(".pred") ? 1 : take(".b32") ? 32 : take(".b64") ? 64 : 0;
  expect_that(bits != 0, "the double knows no such registers");
  /* No kernel may count on what a register holds at first. */
  do declare(kernel, take_name(kernel), bits, UINT64_C(0xdbdbdbdbdbdbdbdb) >> (64 - bits));
  while (take(","));
  expect(";");
}

static struct operand parse_operand(CUfunction kernel) {
  if (isdigit(token[0])) return (struct operand){-1, take_number()};
  const bool is_address = take("[");
  struct operand operand = {take_name(kernel), 0};
  if (is_address && take("+")) operand.constant = take_number();
  if (is_address) expect("]");
  return operand;
}

/* As in setp.ne.u64. */
static void parse_mnemonic(struct instruction* it) {
  char words[longest_name];
  char* more = NULL;
  memcpy(words, token, sizeof words);
  const char* first = strtok_r(words, ".", &more);
  const int opcode = first == NULL ? -1 : find(opcodes, first);
  expect_that(opcode >= 0, "the double knows no such instruction");
  it->opcode = (enum opcode)opcode;
  for (const char* word; (word = strtok_r(NULL, ".", &more)) != NULL;) {
    if (strchr("busf", word[0]) != NULL && isdigit(word[1])) {
      it->kind = word[0];
      it->bits = (unsigned)strtoul(word + 1, NULL, 10);
    } else {
      expect_that(find(modifiers, word) > 0, "the double knows no such modifier");
      it->modifier = (enum modifier)find(modifiers, word);
    }
  }
  const bool rounds = it->kind == 'f' && it->opcode >= op_add && it->opcode <= op_max;
  expect_that(!rounds || (it->modifier == mod_rn && it->opcode <= op_mul),
              "a GPU need not compute what a CPU does");
  advance();
}

static void parse_instruction(CUfunction kernel) {
  struct instruction it = {.guard = -1, .operands = {{-1, 0}, {-1, 0}, {-1, 0}, {-1, 0}}};
  if (take("@")) {
    it.runs_if = !take("!");
    it.guard = take_name(kernel);
  }
  parse_mnemonic(&it);
  for (int i = 0; !take(";"); ++i) {
    expect_that(i < most_operands, "there are too many operands");
    if (i > 0) expect(",");
    it.operands[i] = parse_operand(kernel);
  }
  if (it.opcode != op_st && it.opcode < op_bra) {
    const unsigned bits = it.opcode == op_setp ? 1 : it.bits * (it.modifier == mod_wide ? 2 : 1);
    const unsigned has = it.operands[0].name < 0 ? 0 : kernel->names[it.operands[0].name].bits;
    expect_that(it.opcode == op_ld ? has >= bits : has == bits, "the result has another width");
  }
  expect_that(kernel->length < most_instructions, "the kernel is too long");
  kernel->code[kernel->length++] = it;
}

static void parse_kernel(CUfunction kernel) {
  for (int i = 0; specials[i] != NULL; ++i) declare(kernel, name_of(kernel, specials[i]), 0, 0);
  memcpy(kernel->title, token, sizeof token);
  advance();
  const char* const words[] = {"(", ".param", ".align", "8", ".b8", NULL};
  for (const char* const* each = words; *each != NULL; ++each) expect(*each);
  declare(kernel, take_name(kernel), 0, 0);
  expect("[");
  kernel->parameter_size = take_number();
  expect("]");
  expect(")");
  expect("{");
  while (!take("}")) {
    if (take(".reg")) {
      parse_registers(kernel);
    } else if (*rest == ':') {
      declare(kernel, take_name(kernel), 0, (uint64_t)kernel->length);
      expect(":");
    } else {
      parse_instruction(kernel);
    }
  }
  for (int i = 0; i < kernel->name_count; ++i) {
    if (!kernel->names[i].is_declared) breach(kernel->names[i].text, "that name is not declared");
  }
}

CUfunction parse_ptx(const char* text) {
  rest = text;
  advance();
  expect(".version");
  advance();
  expect(".target");
  advance();
  expect(".address_size");
  expect("64");
  CUfunction kernels = NULL;
  while (token[0] != '\0') {
    expect(".visible");
    expect(".entry");
    CUfunction kernel = calloc(1, sizeof *kernel);
    REQUIRE(kernel != NULL, "the host has no memory");
    kernel->next = kernels;
    kernels = kernel;
    parse_kernel(kernel);
  }
  return kernels;
}
