//! Words of clinics, courts and banks that a tagger takes for names.

use super::form;
use crate::words::Word;

const ROLES: &str = "landlord tenant borrower lender buyer seller vendor purchaser plaintiff defendant \
    claimant respondent appellant petitioner guarantor licensee licensor lessee lessor employer \
    employee contractor trustee patient client customer party parties company court";
const SHORTHAND: &str = "bp hr rr bmi ecg ekg eeg mri ct cbc inr hba1c ldl hdl egfr copd chf ckd uti hiv \
    icu gp prn bid tid qid po iv dob ssn mrn iban bic vat apr atm pin id allergies medications \
    diagnosis vitals labs";
const EXTENSIONS: &str =
    "pdf docx xlsx xls pptx csv tsv json jsonl ndjson html htm eml txt md zip doc";
const EPONYMS: &str = "parkinson crohn alzheimer hodgkin huntington addison cushing hashimoto graves \
    raynaud sjögren barrett down bell paget tourette asperger";

/// Whether `word`, with `after` following it, identifies nobody.
pub(super) fn is_harmless(word: &Word, after: &str) -> bool {
    // The stems that the WHO gives to classes of drugs.
    let drug = form!(
        r"^[a-z]{3,}(?:formin|pril|statin|olol|sartan|azole|mycin|cillin|cycline|floxacin|mab|tinib",
        r"|xaban|dipine|parin|farin|oxetine|azepam|semide|thiazide|gliptin|flozin|glutide|profen|pentin)$"
    );
    let illness =
        form!(r"^(?:['’]s?)? (?:disease|syndrome|lymphoma|palsy|thyroiditis|o?esophagus)");
    [ROLES, SHORTHAND, EXTENSIONS].iter().any(|list| word.is_among(list))
        || drug.is_match(&word.folded)
        || word.is_among(EPONYMS) && illness.is_match(after)
}
