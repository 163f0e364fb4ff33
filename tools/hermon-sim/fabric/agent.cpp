// SPDX-License-Identifier: GPL-2.0
#include "fabric/agent.hpp"

namespace cmxx::sim {
namespace {

/// IBA 14.2.4. With protection level 0 anybody may read; with 1, all but the key.
bool passes_mkey_check(Query& query)
{
    NodePort& port = query.end_port();
    if (!port.settings.mkey || query.given.mkey == port.settings.mkey)
        return true;
    if (query.is_set || port.settings.mkey_protection > 1) {
        port.counters.mkey_violations++;
        return false;
    }
    query.hide_mkey = port.settings.mkey_protection == 1;
    return true;
}

MadStatus serve(const wire::Mad& mad, Query& query)
{
    if (mad.header.base_version != wire::base_version)
        return MadStatus::bad_version;
    if (!is_for_subnet_agent(mad) && class_of(mad) != MadClass::performance)
        return MadStatus::bad_attribute;
    if (mad.header.class_version != agent_class_version)
        return MadStatus::bad_version;
    if (class_of(mad) == MadClass::performance)
        return serve_performance_attribute(query);
    return query.node.serve(query);
}

} // namespace

NodePort* Query::port(u32 number) const
{
    if (number == 0)
        return &end_port();
    return node.has_port(number) ? &node.port(number) : nullptr;
}

bool answer(Node& node, u8 arrival, wire::Mad& mad, bool check_mkey)
{
    if (!one_of(method_of(mad), Method::get, Method::set))
        return false;
    Query query{.node = node,
                .arrival = arrival,
                .is_set = method_of(mad) == Method::set,
                .attribute = mad.header.attribute_id,
                .modifier = mad.header.attribute_modifier,
                .given = Smp::of(mad),
                .answer = Smp::of(mad)};
    const bool has_mkey = is_for_subnet_agent(mad);
    if (has_mkey && check_mkey && !passes_mkey_check(query))
        return false;

    query.answer.data = {};
    if (!has_mkey)
        mad.payload = {};
    mad.header.status = number(serve(mad, query));
    mad.header.method = number(Method::get_response);
    return true;
}

} // namespace cmxx::sim
