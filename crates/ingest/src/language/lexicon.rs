//! The words whose part in a sentence is known in advance.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

/// What a word can do in a name or a key phrase.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    /// Punctuation, a symbol or a web address.
    Mark,
    Number,
    /// Letters with digits or underscores, such as `E11.9`.
    Code,
    /// The `'s` of a possessive.
    Possessive,
    /// What follows it is a noun phrase.
    Determiner,
    /// What follows it is a verb.
    Pronoun,
    /// What follows it is a verb.
    Modal,
    /// Any other word that says nothing by itself.
    Function,
    Verb,
    /// A noun that is too broad to stand alone.
    Generic,
    /// An adjective that adds nothing to a key phrase.
    Vague,
    Month,
    Weekday,
    Nationality,
    /// Never part of the name that it comes before.
    Honorific,
    /// Part of a name only with a single word after it: Queen Anne is not any Anne.
    Role,
    /// Shows that a name is an organisation's.
    Institution,
    /// Shows that a name is a place's.
    Landmark,
    /// Any word that is not listed.
    Content,
}

impl Class {
    /// Whether `word` has no ordinary meaning that these lists know of, as a surname has none.
    pub fn is_unlisted(word: &str) -> bool {
        matches!(classify(&word.to_lowercase()), Self::Content | Self::Verb)
    }
}

/// The class of a lower-case word.
pub(super) fn classify(word: &str) -> Class {
    static CLASSES: LazyLock<FxHashMap<&str, Class>> = LazyLock::new(|| {
        let entries = |&(class, list): &(Class, &'static str)| {
            list.split_whitespace().map(move |word| (word, class))
        };
        LISTS.iter().flat_map(entries).collect()
    });
    let stem_class = |(suffix, ending): (&str, &str)| {
        let class = *CLASSES.get(format!("{}{ending}", word.strip_suffix(suffix)?).as_str())?;
        let is_plural = class == Class::Generic && suffix.ends_with('s');
        (class == Class::Verb || is_plural).then_some(class)
    };
    let inflections = [("s", ""), ("es", ""), ("ies", "y"), ("ing", ""), ("ing", "e")];
    let known = CLASSES.get(word).copied().or_else(|| inflections.into_iter().find_map(stem_class));
    // An East Asian dictionary has words such as 协和医院, whose last two characters are the class.
    let ending_class = || {
        let (start, _) = word.char_indices().nth_back(1).filter(|&(_, c)| c > '\u{3000}')?;
        CLASSES.get(&word[start..]).copied().filter(|&class| class == Class::Institution)
    };
    known.or_else(ending_class).unwrap_or_else(|| match word.len() {
        5.. if word.ends_with("ed") && !word.ends_with("eed") => Class::Verb,
        6.. if word.ends_with("ly") && !NOUNS_IN_LY.iter().any(|end| word.ends_with(end)) => {
            Class::Function
        }
        _ if word.ends_with("n't") => Class::Modal,
        _ if CONTRACTIONS.iter().any(|ending| word.ends_with(ending)) => Class::Pronoun,
        _ => Class::Content,
    })
}

/// Whether a lower-case word can stand between the capitalised words of one name.
pub(super) fn joins_names(word: &str) -> bool {
    [
        "of", "the", "upon", "&", "de", "del", "della", "da", "di", "dos", "du", "des", "la", "le",
        "van", "von", "der", "den", "zu", "bin", "ibn", "al", "el", "y",
    ]
    .contains(&word)
}

/// Whether the full stop after a lower-case word is likely to be the word's own.
pub(super) fn is_abbreviation(word: &str) -> bool {
    [
        "mr", "mrs", "ms", "dr", "prof", "rev", "st", "mt", "jr", "sr", "gen", "col", "lt", "capt",
        "sgt", "hon", "inc", "ltd", "co", "corp", "bros", "dept", "vs", "fig", "vol", "approx",
        "ca", "cf", "jan", "feb", "aug", "sept", "oct", "nov", "dec",
    ]
    .contains(&word)
}

/// Korean particles, which are written onto the word before them. Longer ones come first.
pub(super) const KOREAN_PARTICLES: [&str; 20] = [
    "에서는",
    "입니다",
    "에서",
    "에게",
    "으로",
    "부터",
    "까지",
    "에는",
    "이다",
    "은",
    "는",
    "이",
    "가",
    "을",
    "를",
    "의",
    "에",
    "와",
    "과",
    "로",
];

const NOUNS_IN_LY: [&str; 7] =
    ["family", "supply", "assembly", "anomaly", "opoly", "fly", "megaly"];
const CONTRACTIONS: [&str; 5] = ["'ll", "'re", "'ve", "'d", "'m"];

const LISTS: [(Class, &str); 14] = [
    (
        Class::Determiner,
        "a an the my your his her its our their each every any some no another several both either
         neither these those",
    ),
    (Class::Pronoun, "i we you he she it they who"),
    (Class::Modal, "can cannot could may might must shall should will would please never not"),
    (
        Class::Function,
        "about above across after against along amid among around as at before behind below
         beneath beside besides between beyond by despite down during except for from in inside
         into like near of off on onto out outside over past per since than through throughout
         till to toward towards under unlike until up upon versus via vs with within without and
         or but nor so yet if unless because although though while whilst whereas whether once
         when whenever where wherever why how what whatever which whom whose that this there here
         me us him them mine yours hers ours theirs myself yourself himself herself itself
         ourselves themselves anyone anything anybody everyone everything everybody someone
         something somebody nobody nothing none all few fewer many more most much less least other
         others such same own am is are was were be been being have has had having do does did
         done doing again ago ahead almost alone already also always anyway apart away back else
         enough even ever far further furthermore hence however indeed instead just later earlier
         maybe meanwhile moreover nevertheless now often only otherwise perhaps quite rather
         seldom sometimes somewhat soon still then thereafter therefore thus together too twice
         very well afterwards today tomorrow tonight yesterday daily yes oh ah ok okay hello hi
         dear thanks etc eg ie pm one two three four five six seven eight nine ten eleven twelve
         twenty thirty forty fifty hundred thousand million billion dozen half first second third
         fourth fifth last next according regarding due née jr sr de del della da di dos du des la
         le les el los las un une una und et en der das dem ein eine ist von zu il y que est
         的 了 着 过 是 在 和 与 及 或 而 但 也 都 就 还 又 把 被 对 从 向 到 为 以
         于 由 给 让 等 之 其 这 那 有 没 不 很 最 更 已 将 会 能 要 可 个 名 位 种
         些 每 各 该 中 上 下 里 后 前 时 年 月 日 一 吗 呢 吧 我 你 他 她 它 们 谁
         哪 我们 你们 他们 她们 这个 那个 这些 那些 一个 一名 一位 一种 一家 什么 怎么 如何
         哪里 哪个 哪些 多少 为什么 因为 所以 但是 如果 虽然 而且 以及 或者 并且 并 可以 已经
         没有 不是 就是 通过 关于 对于 根据 由于 为了 其中 之后 之前 目前 现在 同时 非常 主要
         是一 的是 他的 她的 是在 每天 每年 何 誰 私 彼 彼女 그 그녀 이 그리고 그러나 및 등
         또한 무엇 누구 어디 언제 어떤 어떻게",
    ),
    (
        Class::Verb,
        "accept achieve add agree allow appear apply approve arrange arrive ask attend avoid
         become begin believe belong bring buy carry choose come confirm consider consist contain
         continue create decide define deliver depend describe determine develop die discuss eat
         enable ensure enter establish examine exist expect explain feel find follow forget get
         give go grow happen hear hold identify improve include indicate inform introduce invite
         involve join keep know learn leave let live lose maintain make manage marry mean meet
         mention need notify obtain occur offer operate oversee own pay perform prefer prepare
         prescribe prevent produce propose protect prove provide put reach read receive recommend
         reduce refer remain remember remove replace represent require retain run say see seek
         seem sell send serve sit speak spend suggest supervise take teach tell tend think throw
         treat try understand use want wear win write became began begun born bought broke broken
         brought built came caught chose chosen died drew drawn drove driven fell felt fled fought
         found gave given gone got grew grown heard held kept knew known laid led left lost made
         meant met paid ran rose said sang sat saw seen sent shot shown sold sought spent spoke
         spoken stood struck taken taught thought threw told took understood used went won wore
         worn written wrote getting running starring winning
         工作 负责 使用 进行 成为 认为 表示 发现 提供 包括 需要 位于 担任 成立 出生 毕业 开始
         属于 具有 患有 服用 接受 建立 创立 创办 发布 获得 参加 推出 研发 来自 称为 用于 预防
         导致 涵盖 说 做 用 去 来",
    ),
    (
        Class::Generic,
        "amount area case date day end example fact form group hour item kind level life list lot
         man men matter member minute moment month morning afternoon evening night name note
         number order part people period person place point purpose question reason result section
         series set side sort term thing time total type version way week woman women word work
         world year abstract appendix background chapter conclusion content detail figure index
         information introduction overview page readme reference summary table untitled
         illustration album book film movie song story title role career birth death age child
         children boy girl son daughter father mother brother sister wife husband family friend
         home house room door head face hand eye foot feet voice country companies",
    ),
    (
        Class::Vague,
        "able available bad best better big certain common current different early entire former
         full general good great high important large largest late likely little long longer low
         main major new notable old older oldest possible present previous real recent right short
         similar single small special top true usual various whole young younger youngest numerous
         responsible sure wide",
    ),
    (
        Class::Month,
        "january february march april june july august september october november december jan feb
         aug sept oct nov dec",
    ),
    (
        Class::Weekday,
        "monday tuesday wednesday thursday friday saturday sunday mondays tuesdays wednesdays
         thursdays fridays saturdays sundays",
    ),
    (
        Class::Nationality,
        "african american arab arabic argentine argentinian asian australian austrian belgian
         bengali brazilian british bulgarian canadian chilean chinese croatian cuban czech danish
         dutch egyptian english european filipino finnish french german greek hindi hungarian
         icelandic indian indonesian iranian irish israeli italian japanese kannada korean latin
         malayalam mexican nigerian norwegian pakistani persian polish portuguese roman romanian
         russian scottish serbian soviet spanish swedish swiss tamil telugu turkish ukrainian
         welsh",
    ),
    (
        Class::Honorific,
        "mr dr prof professor doctor nurse rev reverend sir dame
         先生 女士 医生 教授 博士 护士 老师 医師 さん 氏 박사 교수 의사 씨",
    ),
    (
        Class::Role,
        "mrs ms miss master uncle aunt lady lord king queen prince princess emperor empress pope
         bishop president senator governor judge captain colonel director chairman ceo pharmacist",
    ),
    (
        Class::Institution,
        "academy agency association bank board centre center church clinic club college commission
         committee company corp corporation council department foundation hospital inc institute
         laboratory laboratories labs llc ltd ministry museum party pharmacy school society
         studios trust union university
         医院 诊所 大学 学院 公司 集团 银行 研究所 委员会 病院 会社 병원 학교 회사",
    ),
    (
        Class::Landmark,
        "abbey avenue bay bridge castle city county district island islands kingdom lake lane
         mountain park province quay republic river road square states street town valley village
         市 省 县 県",
    ),
];
