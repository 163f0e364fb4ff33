// SPDX-License-Identifier: GPL-2.0
#include "cma/iwarp/portmap/message.hpp"

namespace cmxx::iwarp {
namespace {

size_t padded(size_t size)
{
    return round_up(size, NLA_ALIGNTO);
}

/// The text up to its terminator, or `most` bytes of it.
Bytes text_at(const void* start, size_t most)
{
    const Bytes all = bytes_at(start, most);
    size_t length = 0;
    while (length < most && all[length])
        ++length;
    return all.first(length);
}

} // namespace

void Endpoint::apply_to(__kernel_sockaddr_storage& raw) const
{
    Address& address = Address::of(raw);
    address.ip_port = port;
    if (host != Address::any(family).host())
        address.set_host(host);
}

Message::Message(int operation, u32 sequence)
    : header_{sizeof(header_), static_cast<u16>(IWPM_FIRST_TYPE + operation), NLM_F_REQUEST,
              sequence, 0}
{
    static_assert(__builtin_offsetof(Message, attributes_) == sizeof(header_));
}

Message& Message::add(const Address& address)
{
    return add(bytes_at(&address, address.size()), sizeof(__kernel_sockaddr_storage));
}

Message& Message::add(const char* text, size_t size)
{
    return add(text_at(text, size - 1), size);
}

Message& Message::add(Bytes value, size_t size)
{
    const nlattr attribute{static_cast<u16>(sizeof(nlattr) + size), ++count_};
    const auto room = std::span(attributes_).subspan(header_.nlmsg_len - sizeof(header_));
    if (copy_into(room, bytes_at(&attribute, sizeof(attribute))) &&
        copy_into(room.subspan(sizeof(attribute)), value))
        header_.nlmsg_len += padded(attribute.nla_len);
    return *this;
}

Result<Fields> Fields::parse(Bytes attributes)
{
    Fields fields;
    while (!attributes.empty()) {
        nlattr attribute;
        TRY(require(attributes.size() >= sizeof(attribute), EINVAL));
        __builtin_memcpy(&attribute, attributes.data(), sizeof(attribute));
        const size_t length = attribute.nla_len;
        TRY(require(length >= sizeof(attribute) && length <= attributes.size(), EINVAL));

        const size_t position = attribute.nla_type & NLA_TYPE_MASK;
        if (position >= 1 && position <= fields.values_.size())
            fields.values_[position - 1] = attributes.first(length).subspan(sizeof(attribute));
        attributes = attributes.subspan(min(padded(length), attributes.size()));
    }
    return fields;
}

Result<Bytes> Fields::next(size_t least)
{
    TRY(require(read_ < values_.size() && values_[read_].size() >= least, EINVAL));
    return values_[read_++];
}

Result<Endpoint> Fields::endpoint()
{
    const Address& address = Address::of(*TRY(next(sizeof(__kernel_sockaddr_storage))).data());
    TRY(require(address.is_ip(), EINVAL));
    return Endpoint::of(address);
}

Result<Bytes> Fields::text(size_t size)
{
    const Bytes value = TRY(next(1));
    const size_t most = min(value.size(), size);
    const Bytes text = text_at(value.data(), most);
    TRY(require(text.size() < most, EINVAL));
    return text;
}

Result<> Fields::expect_protocol_name()
{
    const Bytes name = TRY(text(IWPM_ULIBNAME_SIZE));
    return require(name.size() == sizeof(protocol_name) - 1 &&
                       __builtin_memcmp(name.data(), protocol_name, name.size()) == 0,
                   EINVAL);
}

Result<u16> Fields::version()
{
    const u16 offered = TRY(number<u16>());
    TRY(require(offered >= IWPM_UABI_VERSION_MIN, EINVAL));
    return min(offered, IWPM_UABI_VERSION);
}

} // namespace cmxx::iwarp
