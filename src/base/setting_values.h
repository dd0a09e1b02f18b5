// The kinds of value that settings take. Each parser gets trimmed text that is not empty, and
// throws an Error that says what it expected. Each printer gives text that parses to its value.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/settings.h"

namespace transom {

bool parse_switch(std::string_view text);

unsigned parse_number(std::string_view text, unsigned least, unsigned most);

// A number with an optional unit from "ms" to "h", in seconds. "off" is 0.
std::optional<unsigned> parse_partition(std::string_view text);
std::string print_partition(std::optional<unsigned> partition);

double parse_seconds(std::string_view text);
std::string print_seconds(double seconds);

// Like parse_seconds(), but also accepts "on" for the default time.
double parse_hang_report(std::string_view text);

// Like parse_seconds(), with "auto" for 0.
double parse_time_or_auto(std::string_view text);
std::string print_time_or_auto(double seconds);

// Like parse_seconds(), but rounds up to whole seconds and rejects "off".
unsigned parse_timeout(std::string_view text);

// As the specification defines SHMEM_SYMMETRIC_SIZE.
size_t parse_size(std::string_view text, size_t least, size_t most);
std::string print_size(size_t size);

// The position of `text` among `choices`, which reads "auto, cpu, nic".
size_t parse_choice(std::string_view text, std::string_view choices);
std::string print_choice(size_t position, std::string_view choices);

Transports parse_transports(std::string_view text);
std::string print_transports(const Transports& transports);

PortRange parse_ports(std::string_view text);
std::string print_ports(PortRange ports);

// Parses interface names, and subnets such as 10.1.0.0/16. In lists of interfaces, devices and
// transports, every item from the first "^" on is excluded.
Selection parse_interfaces(std::string_view text);
// Parses device names, each with or without ":port".
Selection parse_devices(std::string_view text);
std::string print_selection(const Selection& selection);

}  // namespace transom
