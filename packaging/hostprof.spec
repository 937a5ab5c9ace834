Name:           hostprof
Version:        0.1.0
Release:        1%{?dist}
Summary:        Continuous profiler for every process on a host
License:        Apache-2.0 AND (GPL-2.0-only OR BSD-2-Clause)
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  binutils-devel bpftool clang gcc llvm meson systemd-rpm-macros
BuildRequires:  pkgconfig(libbpf) >= 1.1
BuildRequires:  pkgconfig(jansson) pkgconfig(libcap) pkgconfig(libcurl) pkgconfig(libdebuginfod)
BuildRequires:  pkgconfig(libdw) pkgconfig(libelf) pkgconfig(liblzma) pkgconfig(libmicrohttpd)
BuildRequires:  pkgconfig(libseccomp) pkgconfig(libsystemd) pkgconfig(libxxhash) pkgconfig(libzstd)
BuildRequires:  pkgconfig(libdeflate) pkgconfig(ncursesw) pkgconfig(yaml-0.1) pkgconfig(zlib)
# These are loaded on need, so rpm does not find them by itself.
Requires:       libcurl%{?_isa} libmicrohttpd%{?_isa}
Recommends:     elfutils-debuginfod-client

%description
hostprof samples the stacks of all processes with eBPF, and unwinds them in the
kernel without frame pointers. Workloads need no privilege, flag, library,
restart or rebuild. Profiles stay in a local store, and can be sent to
OpenTelemetry, Pyroscope, Parca and Datadog.

%prep
%autosetup

%build
%meson
%meson_build

%install
%meson_install

%post
%systemd_post hostprof.service

%preun
%systemd_preun hostprof.service

%postun
%systemd_postun_with_restart hostprof.service

%files
%license LICENSE LICENSES/*
%doc README.md docs
%{_bindir}/hostprof
%{_unitdir}/hostprof.service
%{_mandir}/man8/hostprof.8*
%{_datadir}/bash-completion/completions/hostprof
%dir %{_sysconfdir}/hostprof
%config(noreplace) %{_sysconfdir}/hostprof/hostprof.yaml
