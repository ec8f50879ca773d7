//! The vocabulary of error messages, to tell a break inside a word from one between words.

const WORDS: &str = "a accept access address after allocate already an and any api apiserver \
    are argument as assign at attempt authenticate authentication authority authorization \
    authorized available back backend bad be because been before bind bootstrap broken busy but \
    by call calling can canceled cannot certificate cgroup cgroupfs check client closed cluster \
    cni code command config configuration connect connecting connection container containerd \
    containers context copy could create created creating credentials current daemon data \
    database deadline default denied desc device dial dialing did different directory disabled \
    disk do docker does driver during endpoint error errors etcd etcdserver exceeded executable \
    exist exists exit exited expected expired failed failure fatal fetch file files find flag \
    for forbidden found from gave get getsockopt getting handshake has have head headers host \
    http https image implemented in init initialize initialized internal invalid is it kube \
    kubeconfig kubelet kubernetes leader lease left limit list listen load local lookup manifest many match \
    matching member memory misbehaving mismatch missing mount must name namespace network no \
    node nodes not of off on open operation or out peer pending permission permitted plugin pod \
    pods port post process provide proxy proxyconnect pull pulling quota range rate reached read \
    reading ready reference refused register registry rejected remote repository request \
    requested requests required reset resolve resource response route rpc run running runtime \
    sandbox server service set setup signed socket space start started starting status stop \
    such support supported swap sync syncing system systemd tcp temporarily temporary that the \
    this time timed timeout tls to token too toomanyrequests transport try udp unable \
    unauthorized unavailable unexpected unimplemented uninitialized unix unknown unpack \
    unreachable up update use user using valid verify version volume waiting was watch webhook \
    when while with write yet";

/// Words that no message ends with.
const CONNECTIVES: [&str; 22] = [
    "a", "an", "and", "as", "at", "because", "but", "by", "cannot", "dial", "for", "from", "is",
    "no", "not", "of", "rpc", "tcp", "the", "to", "while", "with",
];

pub(super) fn is_word(text: &str) -> bool {
    WORDS.split(' ').any(|word| word.eq_ignore_ascii_case(text))
}

pub(super) fn is_connective(word: &str) -> bool {
    CONNECTIVES.contains(&word)
}
