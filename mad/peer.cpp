// SPDX-License-Identifier: GPL-2.0
#include "mad/peer.hpp"

#include "mad/module.hpp"

namespace cmxx::mad {

PeerKey PeerKey::of(const rdma_ah_attr& vector)
{
    PeerKey key{
        .source = vector.grh.sgid_attr,
        .destination = Gid::of(vector.grh.dgid),
        .link = 0,
        .source_index = vector.grh.sgid_index,
        .hop_limit = vector.grh.hop_limit,
        .traffic_class = vector.grh.traffic_class,
        .service_level = vector.sl,
        .rate = vector.static_rate,
        .flags = vector.ah_flags,
        .type = static_cast<u16>(vector.type),
    };
    static_assert(sizeof(vector.opa) == sizeof(key.link) &&
                  sizeof(vector.roce) <= sizeof(key.link));
    __builtin_memcpy(&key.link, &vector.opa, sizeof(key.link));
    return key;
}

AddressHandle::~AddressHandle()
{
    if (handle)
        rdma_destroy_ah_user(handle, 0, nullptr);
    if (keeper)
        keeper->kept_handles.give_back();
}

Envelope::~Envelope()
{
    if (!buffer_)
        return;
    // The handle goes first: the buffer is what keeps the device from being removed.
    Ref<AddressHandle>::adopt(static_cast<AddressHandle*>(buffer_->context[0]));
    ib_free_send_mad(buffer_);
}

Result<> Envelope::post()
{
    TRY(check(ib_post_send_mad(buffer_, nullptr)));
    buffer_ = nullptr;
    return {};
}

Peer::Peer(Port& port, const rdma_ah_attr& vector)
    : pacer(lock_class<"ib_cm.peer.pacer">, get_random_u32()), port_(share(port)),
      key_(PeerKey::of(vector))
{
    resources_.lock()->source = GidEntry::share(key_.source);
}

Peer::~Peer() = default;

rdma_ah_attr Peer::address_vector(u32 flow_label) const
{
    rdma_ah_attr vector{};
    vector.grh = {key_.source,    key_.destination.as<ib_gid>(),
                  flow_label,     key_.source_index,
                  key_.hop_limit, key_.traffic_class};
    vector.sl = key_.service_level;
    vector.static_rate = key_.rate;
    vector.port_num = port_->number();
    vector.ah_flags = key_.flags;
    vector.type = static_cast<rdma_ah_attr_type>(key_.type);
    __builtin_memcpy(&vector.opa, &key_.link, sizeof(key_.link));
    return vector;
}

Result<Ref<AddressHandle>> Peer::handle(ib_pd& domain)
{
    auto resources = resources_.lock();
    if (!resources->handle) {
        auto made = TRY(make_ref<AddressHandle>(GFP_ATOMIC));
        rdma_ah_attr vector = address_vector(0);
        made->handle = TRY(check(rdma_create_ah(&domain, &vector, 0)));
        if (!port_->kept_handles.take())
            return made;
        made->keeper = port_.get();
        resources->handle = std::move(made);
    }
    return resources->handle;
}

Result<Envelope> Peer::envelope(u32 remote_qpn, u16 pkey_index)
{
    ib_mad_agent* agent = port_->agent();
    TRY(require(agent, ENODEV));
    Undo count([this] { port_->counters.add(SendFailure::no_resources); });
    auto address = TRY(handle(*agent->qp->pd));
    // The time-out stays zero: ib_core keeps the sends that wait for an answer on a linear list.
    ib_mad_send_buf* buffer =
        TRY(check(ib_create_send_mad(agent, remote_qpn, pkey_index, 0, sizeof(wire::MadHeader),
                                     wire::mad_payload_size, GFP_ATOMIC, wire::base_version)));
    count.dismiss();
    buffer->ah = address->handle;
    buffer->context[0] = address.leak();
    buffer->context[1] =
        std::bit_cast<void*>(key_.link ^ key_.destination.high ^ key_.destination.low);
    return Envelope(buffer);
}

bool Peer::has_lost_its_source() const
{
    if (!key_.source)
        return false;
    auto current = adopt(rdma_get_gid_attr(&port_->device(), port_->number(), key_.source_index));
    return !current || (*current).get() != key_.source;
}

void Peer::drop_handle()
{
    resources_.lock()->handle = {};
}

void Peer::leave_device()
{
    *resources_.lock() = {};
}

PeerCache::PeerCache()
{
    bind_delayed_work<&PeerCache::second_look_, &PeerCache::evict_stranded>(*this);
}

void PeerCache::evict_idle(const auto& keep)
{
    int kept = 0;
    // A peer that only the table holds can gain no holder while its part of the table is locked.
    table_.sweep([&](Peer& peer) {
        if (!peer.is_shared())
            return Ref<Peer>::adopt(&peer);
        keep(peer);
        ++kept;
        return Ref<Peer>();
    });
    room_.store(max<int>(kept, least_growth));
}

Result<Ref<Peer>> PeerCache::find(Port& port, const rdma_ah_attr& vector)
{
    Ref<Peer> peer;
    {
        auto slot = table_.lock(PeerKey::of(vector));
        if (Peer* known = slot.find())
            return share(*known);
        TRY(require(!closed_, ENODEV));
        peer = TRY(make_ref<Peer>(GFP_ATOMIC, port, vector));
        slot.insert(*share(*peer).leak());
    }
    if (room_.subtract(1) == 1)
        evict_idle([](Peer&) {});
    return peer;
}

void PeerCache::evict_stranded()
{
    table_.sweep([&](Peer& peer) {
        if (!peer.has_lost_its_source())
            return Ref<Peer>();
        if (!peer.is_shared())
            return Ref<Peer>::adopt(&peer);
        look_again();
        return Ref<Peer>();
    });
}

void PeerCache::look_again()
{
    queue_delayed_work(manager->expiries.get(), &second_look_, HZ);
}

void PeerCache::flush()
{
    evict_idle([this](Peer& peer) {
        peer.drop_handle();
        if (peer.has_lost_its_source())
            look_again();
    });
}

void PeerCache::close()
{
    closed_ = true;
    table_.sweep([](Peer& peer) {
        peer.leave_device();
        return Ref<Peer>::adopt(&peer);
    });
    cancel_delayed_work_sync(&second_look_);
}

} // namespace cmxx::mad
