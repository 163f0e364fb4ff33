// SPDX-License-Identifier: GPL-2.0
#include "cma/iwarp/portmap/port_mapper.hpp"

namespace cmxx::iwarp {
namespace {

bool applies(const Translation& translation, const iw_cm_id& id, Side side)
{
    return !translation.rejected && translation.local == Endpoint::of(id.local_addr) &&
           (side == Side::passive || translation.remote == Endpoint::of(id.remote_addr));
}

} // namespace

PortMapper::PortMapper(WorkQueue& queue) : queue_(queue)
{
    bind_work<&PortMapper::resync_work_, &PortMapper::resync>(*this);
}

Result<Box<Mapping>> PortMapper::map(iw_cm_id& id, Side side)
{
    id.m_local_addr = id.local_addr;
    id.m_remote_addr = id.remote_addr;

    // A driver that uses the host's sockets binds the port itself, which an old daemon would take.
    const u32 flags = id.device->iw_driver_flags & IW_F_NO_PORT_MAP ? IWPM_FLAGS_NO_PORT_MAP : 0;
    auto contact = daemon.enrol(*id.device);
    if (!contact || (flags && !(*contact).knows_flags()))
        return Box<Mapping>();

    auto mapping = TRY(Box<Mapping>::make(GFP_KERNEL_ACCOUNT, Address::of(id.local_addr), flags));
    auto answer = translate(*contact, id, side, flags);
    if (!answer && answer.error().code != ETIMEDOUT)
        return Box<Mapping>();

    // The peer may have no daemon. Ours holds a port all the same, until it is told to let go.
    if (answer && applies(*answer, id, side)) {
        (*answer).mapped_local.apply_to(id.m_local_addr);
        if (side == Side::active)
            (*answer).mapped_remote.apply_to(id.m_remote_addr);
        mapping->mapped.assign(Address::of(id.m_local_addr));
    }
    id.mapped = true;
    mappings_.lock()->push_back(*mapping);
    return mapping;
}

Result<Translation> PortMapper::translate(Contact contact, const iw_cm_id& id, Side side, u32 flags)
{
    Message message = daemon.compose_request(side == Side::active ? RDMA_NL_IWPM_QUERY_MAPPING
                                                                  : RDMA_NL_IWPM_ADD_MAPPING);
    message.add(Address::of(id.local_addr));
    if (side == Side::active)
        message.add(Address::of(id.remote_addr));
    if (contact.knows_flags())
        message.add(flags);
    return daemon.ask(contact, message);
}

void PortMapper::unmap(Box<Mapping> mapping)
{
    {
        auto mappings = mappings_.lock();
        mapping->hook.unlink();
    }
    if (const Contact contact = daemon.contact(); contact.reachable())
        ignore(daemon.tell(
            contact, daemon.compose_request(RDMA_NL_IWPM_REMOVE_MAPPING).add(mapping->local)));
}

void PortMapper::identify(iw_cm_id& request, const iw_cm_id& listener)
{
    request.local_addr = request.m_local_addr;
    request.remote_addr = request.m_remote_addr;
    if (!listener.mapped)
        return;
    auto real = peers.take(Endpoint::of(listener.m_local_addr), Endpoint::of(request.remote_addr));
    if (!real)
        return;
    (*real).apply_to(request.remote_addr);
    Endpoint::of(listener.local_addr).apply_to(request.local_addr);
}

/// In a work item, so that it can wait for the daemon to read however many there are.
void PortMapper::resync()
{
    if (const Result<> sent = send_mappings(); !sent)
        log_warning("port mapper", "could not be told the mappings", sent.status());
}

Result<> PortMapper::send_mappings()
{
    auto mappings = mappings_.lock();
    const Contact contact = daemon.contact();
    if (!contact.reachable() || mappings->empty())
        return {};

    u32 count = 0;
    for (const Mapping& mapping : *mappings) {
        Message message = daemon.compose(RDMA_NL_IWPM_MAPINFO);
        message.add(mapping.local).add(mapping.mapped);
        if (contact.knows_flags())
            message.add(mapping.flags);
        TRY(daemon.tell(contact, message));
        ++count;
    }
    return daemon.tell(contact, daemon.compose_request(RDMA_NL_IWPM_MAPINFO_NUM).add(count));
}

} // namespace cmxx::iwarp
