// SPDX-License-Identifier: GPL-2.0
#include "card/refusal.hpp"

namespace cmxx::sim {
namespace {

using prm::Status;

struct Description {
    std::string_view log_format; ///< each has its own, because the log limits them separately
    Status status;
};

constexpr auto descriptions = std::to_array<Description>({
    {"refused (key): {}: {}", Status::bad_parameter},
    {"refused (domain): {}: {}", Status::bad_parameter},
    {"refused (access): {}: {}", Status::bad_parameter},
    {"refused (bounds): {}: {}", Status::bad_index},
    {"refused (state): {}: {}", Status::bad_qp_state},
    {"refused (ownership): {}: {}", Status::bad_resource_state},
    {"refused (order): {}: {}", Status::bad_system_state},
    {"refused (length): {}: {}", Status::bad_size},
    {"refused (format): {}: {}", Status::bad_parameter},
    {"refused (mapping): {}: {}", Status::icm_error},
    {"refused (overrun): {}: {}", Status::exceeds_limit},
    {"refused (address): {}: {}", Status::bad_parameter},
    {"refused (retries): {}: {}", Status::internal_error},
});
static_assert(descriptions.size() == number(Violation::retries) + 1);

} // namespace

Verdict::Verdict(Violation violation) : Verdict(violation, descriptions[number(violation)].status)
{
}

std::string_view log_format_of(Violation violation)
{
    return descriptions[number(violation)].log_format;
}

std::string_view name_of(Violation violation)
{
    const std::string_view format = log_format_of(violation);
    const size_t start = format.find('(') + 1;
    return format.substr(start, format.find(')') - start);
}

} // namespace cmxx::sim
