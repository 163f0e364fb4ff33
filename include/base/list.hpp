// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "base/types.hpp"

namespace cmxx {

/// An object's place on a List.
class ListHook : Pinned {
public:
    bool linked() const { return next_ != this; }

    /// Harmless when not linked.
    void unlink()
    {
        previous_->next_ = next_;
        next_->previous_ = previous_;
        next_ = previous_ = this;
    }

private:
    template <class T, ListHook T::*> friend class List;

    void link_before(ListHook& other)
    {
        next_ = &other;
        previous_ = other.previous_;
        previous_->next_ = other.previous_ = this;
    }

    ListHook* next_ = this;
    ListHook* previous_ = this;
};

/// A doubly linked list that neither allocates nor owns.
template <class T, ListHook T::* Hook> class List {
public:
    /// Stays valid when the element that it points at is unlinked.
    class Iterator {
    public:
        explicit Iterator(ListHook* at) : at_(at), next_(at->next_) {}
        T& operator*() const { return owner_of(Hook, *at_); }
        void operator++() { *this = Iterator(next_); }
        bool operator==(const Iterator& other) const { return at_ == other.at_; }

    private:
        ListHook* at_;
        ListHook* next_;
    };

    Iterator begin() { return Iterator(head_.next_); }
    Iterator end() { return Iterator(&head_); }

    bool empty() const { return !head_.linked(); }
    T* front() { return empty() ? nullptr : &owner_of(Hook, *head_.next_); }
    void push_back(T& element) { (element.*Hook).link_before(head_); }
    void push_front(T& element) { (element.*Hook).link_before(*head_.next_); }

    T* pop_front()
    {
        T* first = front();
        if (first)
            (first->*Hook).unlink();
        return first;
    }

private:
    ListHook head_;
};

} // namespace cmxx
