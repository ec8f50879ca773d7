# Built by `deploy/packages/build rpm`, from files that it has staged.

# Every rpm reads gzip.
%global _binary_payload w6.gzdio
%global _build_id_links none
%global debug_package %{nil}
%global __os_install_post %{nil}

Name: firstfault
Version: %{program_version}
Release: 1
Summary: Finds the root cause when a Kubernetes cluster breaks
License: Apache-2.0
AutoReqProv: no

%description
Reads nodes' logs and traces their failed connects, and turns them into one
incident for each root cause. `firstfault install` sets up its services.

%install
cp -a %{staged}/. %{buildroot}

%post -f %{_sourcedir}/postinst

%preun -f %{_sourcedir}/prerm

%files
/usr/bin/firstfault
%dir /usr/share/doc/firstfault
%license /usr/share/doc/firstfault/copyright
/usr/share/man/man1/firstfault*
/usr/share/bash-completion/completions/firstfault
/usr/share/fish/vendor_completions.d/firstfault.fish
/usr/share/zsh/site-functions/_firstfault
