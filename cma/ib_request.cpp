// SPDX-License-Identifier: GPL-2.0
/// From a REQ or a SIDR_REQ to its listener and a new id.
#include "cma/ib_backend.hpp"
#include "cma/module.hpp"
#include "cma/offer.hpp"

namespace cmxx::cma {
namespace {

using abi::Cause;

bool is_unicast_ipv4(const Address& address)
{
    return !address.is_wildcard() && address.ipv4 >> 28 != 0xe && address.ipv4 != 0xffffffff;
}

/// The addresses are the sender's word. They are believed if we would route to it the same way.
bool leads_back(net_device& interface, const Address& local, const Address& remote)
{
    // An interface that is down may be on its way to another namespace.
    if (!(interface.flags & IFF_UP))
        return false;
    if (local.family == AF_INET)
        return is_unicast_ipv4(local) && is_unicast_ipv4(remote) &&
               ipv4_table_device(&interface, local.ipv4.raw(), remote.ipv4.raw()) == &interface;
    const auto route = Ref<dst_entry>::adopt(
        ipv6_table_route(&interface, local.ip(), remote.ip(), remote.is_link_local()));
    return route && ipv6_table_device(route.get()) == &interface;
}

class Request {
public:
    Request(ib_cm_id& transport, const ib_cm_event& event, DevicePort& port)
        : transport_(transport), event_(event), connect_(event.param.req_rcvd),
          is_look_up_(event.event == IB_CM_SIDR_REQ_RECEIVED),
          header_(*static_cast<const IpHeader*>(event.private_data)),
          service_id_(network_order(transport.service_id)), local_(header_.receiver(service_id_)),
          arrival_(is_look_up_
                       ? IbBackend::Arrival{port, event.param.sidr_req_rcvd.pkey,
                                            event.param.sidr_req_rcvd.sgid_attr, nullptr}
                       : IbBackend::Arrival{port, network_order(connect_.primary_path->pkey),
                                            connect_.ppath_sgid_attr, connect_.primary_path})
    {
    }

    /// The result is the handler's: zero, or a verdict that is not an errno.
    Result<int> handle()
    {
        const bool may_block = cmxx_ib_cm_may_block(&transport_);
        if (header_.is_present()) {
            const auto& backend = static_cast<const IbBackend&>(*arrival_.port.backend);
            auto found = backend.arrival_interface(arrival_, local_, may_block);
            if (found.status() == -EAGAIN)
                return int{CMXX_REQUEST_RETRY_BLOCKING};
            interface_ = TRY(blame(std::move(found), Cause::refused_other_address));
        }
        const Ref<Id> listener = TRY(find_listener());
        listener->trace<trace_cm_req_handler>(event_.event);
        TRY(blame(require(!listener->id.qp_type || listener->id.qp_type == qp_type(), EINVAL),
                  Cause::refused_qp_type, listener.get()));
        if (!may_block && !listener->is_user())
            return int{CMXX_REQUEST_RETRY_BLOCKING};

        Offer offer(*listener);
        if (const int verdict = offer.reserve(&transport_, [this] { return visitor(); }))
            return verdict;
        Id& child =
            *TRY(blame(make_child(offer, *listener), Cause::refused_for_error, listener.get()));
        IbBackend::adopt(child, transport_);

        rdma_cm_event event = consumer_event(IbBackend::header_size(*listener));
        const int verdict = offer.make(event);
        if (verdict == 0 && !is_look_up_)
            child.trace<trace_cm_send_mra>();
        // ib_cm must not take a consumer's own number for one of ours.
        return verdict > 0 ? -ECONNABORTED : verdict;
    }

private:
    ib_qp_type qp_type() const { return is_look_up_ ? IB_QPT_UD : connect_.qp_type; }

    Visitor visitor() const
    {
        return Visitor::of(*transport_.device, arrival_.port.number, service_id_,
                           event_.private_data, is_look_up_, interface_.get());
    }

    template <class T> Result<T> blame(Result<T> result, Cause cause, Id* listener = nullptr) const
    {
        if (!result) [[unlikely]]
            visitor().record(cause, listener, result.status());
        return result;
    }

    Result<Id*> make_child(Offer& offer, Id& listener) const
    {
        Id& child = *TRY(offer.make_child(qp_type()));
        TRY(describe_addresses(child, listener));
        TRY(describe_paths(child));
        TRY(child.attach(arrival_.port, TRY(find_source(child))));
        return &child;
    }

    bool is_for(Id& listener) const
    {
        const Address& bound = listener.source();
        if (listener.id.device && listener.id.device != transport_.device)
            return false;
        if (!listener.options.allows(*transport_.device))
            return false;
        if (!interface_)
            return bound.family == AF_IB && one_of(listener.id.port_num, 0U, arrival_.port.number);
        if (local_.is_link_local() && !one_of(listener.link().bound_dev_if, 0, interface_->ifindex))
            return false;
        if (bound.family == AF_IB)
            return true;
        if (bound.is_wildcard())
            return bound.family == local_.family || !listener.binding.family_only;
        return bound.family == local_.family && bound.host() == local_.host();
    }

    Result<Ref<Id>> find_listener() const
    {
        // This keeps the interface's namespace from going away.
        const RcuSection rcu;
        TRY(blame(
            require(!interface_ || leads_back(*interface_, local_, header_.sender()), EHOSTUNREACH),
            Cause::refused_no_route_back));
        PortSpace* space = PortSpace::find(interface_ ? *dev_net(interface_.get()) : init_net,
                                           service_id_ >> 16 & 0xffff);
        const auto list = manager->bind_lists.lock({space, service_id_ & 0xffff});
        const auto first = [&](bool ip) {
            return list.find_if([&](Binding& binding) {
                Id& id = binding.id();
                return id.state.is(State::listen) && id.source().is_ip() == ip && is_for(id);
            });
        };
        // An AF_IB listener can share a port with another user's, and must not take its requests.
        Binding* found = first(true) ?: first(false);
        TRY(blame(require(found, EINVAL), Cause::refused_other_address));
        return share(found->id());
    }

    static void describe_gid_address(const sa_path_rec& path, const ib_gid& gid, Address& address)
    {
        address.pkey = network_order(path.pkey);
        address.flow_info = network_order(path.flow_label);
        address.set_host(Gid::of(gid));
    }

    Result<> describe_addresses(Id& child, Id& listener) const
    {
        Address& local = child.source();
        if (listener.source().family != AF_IB) {
            local.assign(local_);
            child.destination().assign(header_.sender());
        } else {
            local.assign(listener.source());
            child.destination().family = AF_IB;
            if (const sa_path_rec* path = arrival_.path) {
                describe_gid_address(*path, path->sgid, local);
                describe_gid_address(*path, path->dgid, child.destination());
            } else if (local.is_wildcard()) {
                TRY(describe_port(local));
            }
        }
        if (interface_)
            rdma_copy_src_l2_addr(&child.link(), interface_.get());
        else
            describe_infiniband_link(local, child.link());
        return require(child.id.ps != RDMA_PS_IPOIB || child.link().dev_type == ARPHRD_INFINIBAND,
                       EINVAL);
    }

    /// A look-up does not say which GID it was sent to.
    Result<> describe_port(Address& local) const
    {
        ib_gid gid{};
        TRY(check(rdma_query_gid(transport_.device, arrival_.port.number, 0, &gid)));
        local.set_host(Gid::of(gid));
        local.pkey = arrival_.pkey;
        return {};
    }

    Result<> describe_paths(Id& child) const
    {
        if (!arrival_.path)
            return {};
        child.path = *arrival_.path;
        child.use_path();
        rdma_addr_set_dgid(&child.link(), &child.path.dgid);
        if (connect_.alternate_path) {
            RouteExtras* extras = TRY(child.ensure_route_extras());
            extras->pair = {child.path, *connect_.alternate_path};
            child.id.route.path_rec = extras->pair.data();
            child.id.route.num_pri_alt_paths = 2;
        }
        return {};
    }

    Result<GidEntry> find_source(Id& child) const
    {
        TRY(require(rdma_dev_access_netns(transport_.device, &child.network()), ENODEV));
        // RoCE has no routes between AF_IB addresses.
        TRY(require(child.source().is_ip() || child.link().dev_type == ARPHRD_INFINIBAND, ENODEV));
        if (arrival_.source && interface_ && Gid::of(arrival_.source->gid) == child.source().host())
            return GidEntry::share(arrival_.source);
        return arrival_.port.backend->find_source(arrival_.port, child);
    }

    rdma_cm_event consumer_event(size_t header_size) const
    {
        rdma_cm_event event{};
        event.event = RDMA_CM_EVENT_CONNECT_REQUEST;
        const void* data = static_cast<const u8*>(event_.private_data) + header_size;
        if (is_look_up_) {
            event.param.ud.private_data = data;
            event.param.ud.private_data_len = IB_CM_SIDR_REQ_PRIVATE_DATA_SIZE - header_size;
            return event;
        }
        event.ece = connect_.ece;
        event.param.conn = {
            .private_data = data,
            .private_data_len = static_cast<u8>(IB_CM_REQ_PRIVATE_DATA_SIZE - header_size),
            .responder_resources = connect_.responder_resources,
            .initiator_depth = connect_.initiator_depth,
            .flow_control = static_cast<u8>(connect_.flow_control),
            .retry_count = static_cast<u8>(connect_.retry_count),
            .rnr_retry_count = static_cast<u8>(connect_.rnr_retry_count),
            .srq = static_cast<u8>(connect_.srq),
            .qp_num = connect_.remote_qpn,
            .qkey = 0,
        };
        return event;
    }

    ib_cm_id& transport_;
    const ib_cm_event& event_;
    /// Unless it is a look-up.
    const ib_cm_req_event_param& connect_;
    const bool is_look_up_;
    const IpHeader& header_;
    const u64 service_id_;
    /// These two mean something only if the header is present.
    const Address local_;
    Ref<net_device> interface_;
    const IbBackend::Arrival arrival_;
};

} // namespace

int IbBackend::on_request(ib_cm_id* request, const ib_cm_event* event)
{
    const bool is_look_up = event->event == IB_CM_SIDR_REQ_RECEIVED;
    // The device is ours for as long as one of its ids holds the listener that this came to.
    DevicePort* port =
        Device::of(*request->device)
            ->port(is_look_up ? event->param.sidr_req_rcvd.port : event->param.req_rcvd.port);
    if (!port)
        return -ENODEV;
    Result<int> verdict = Request(*request, *event, *port).handle();
    return verdict ? *verdict : verdict.status();
}

} // namespace cmxx::cma
