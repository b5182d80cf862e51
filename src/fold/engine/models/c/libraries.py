"""The resources of common libraries, as the `[[models]]` that a user would write for them.

Objects with a count of references are left out, since releasing one need not end it.
"""

from typing import Final, NamedTuple

from fold.model.options import Role, UserModel


class _Resource(NamedTuple):
    allocators: str  # the first names the family
    deallocators: str
    borrowers: str = ""
    may_fail: bool = True
    output: int = 0  # the argument through which the allocators hand it out


_RESOURCES: Final = (
    # OpenSSL
    _Resource(
        "EVP_MD_CTX_new",
        "EVP_MD_CTX_free",
        "EVP_DigestInit EVP_DigestInit_ex EVP_DigestUpdate EVP_DigestFinal EVP_DigestFinal_ex "
        "EVP_MD_CTX_reset",
    ),
    _Resource(
        "EVP_CIPHER_CTX_new",
        "EVP_CIPHER_CTX_free",
        "EVP_EncryptInit_ex EVP_EncryptUpdate EVP_EncryptFinal_ex EVP_DecryptInit_ex "
        "EVP_DecryptUpdate EVP_DecryptFinal_ex EVP_CipherInit_ex EVP_CipherUpdate "
        "EVP_CipherFinal_ex EVP_CIPHER_CTX_ctrl EVP_CIPHER_CTX_set_padding",
    ),
    _Resource("HMAC_CTX_new", "HMAC_CTX_free", "HMAC_Init_ex HMAC_Update HMAC_Final"),
    _Resource("EVP_PKEY_CTX_new EVP_PKEY_CTX_new_id", "EVP_PKEY_CTX_free"),
    _Resource("BN_CTX_new BN_CTX_secure_new", "BN_CTX_free"),
    _Resource(
        "BN_new BN_secure_new BN_dup",
        "BN_free BN_clear_free",
        "BN_set_word BN_add BN_sub BN_mul BN_div BN_mod_exp BN_rand",
    ),
    # SQLite
    _Resource("sqlite3_malloc sqlite3_malloc64 sqlite3_mprintf sqlite3_vmprintf", "sqlite3_free"),
    _Resource(
        "sqlite3_open sqlite3_open_v2",
        "sqlite3_close sqlite3_close_v2",
        "sqlite3_exec sqlite3_errmsg sqlite3_errcode sqlite3_changes sqlite3_busy_timeout "
        "sqlite3_last_insert_rowid sqlite3_prepare sqlite3_prepare_v2",
        output=2,
    ),
    _Resource(
        "sqlite3_prepare sqlite3_prepare_v2",
        "sqlite3_finalize",
        "sqlite3_step sqlite3_reset sqlite3_clear_bindings sqlite3_column_count "
        + " ".join(
            f"sqlite3_{verb}_{kind}"
            for verb in ("bind", "column")
            for kind in ("int", "int64", "double", "text", "blob")
        )
        + " sqlite3_bind_null sqlite3_column_type sqlite3_column_bytes sqlite3_column_name",
        output=4,
    ),
    # curl
    _Resource(
        "curl_easy_init curl_easy_duphandle",
        "curl_easy_cleanup",
        "curl_easy_setopt curl_easy_perform curl_easy_getinfo curl_easy_reset",
    ),
    _Resource("curl_multi_init", "curl_multi_cleanup", "curl_multi_perform curl_multi_setopt"),
    _Resource("curl_url curl_url_dup", "curl_url_cleanup", "curl_url_set curl_url_get"),
    # zlib
    _Resource(
        "gzopen gzopen64",
        "gzclose gzclose_r gzclose_w",
        "gzread gzwrite gzputs gzputc gzprintf gzeof gzflush gzseek gzseek64 gzrewind gzbuffer",
    ),
    # GLib, which ends the program when memory runs out, and whose blocks are those of `malloc`
    _Resource(
        "malloc g_malloc g_malloc0 g_malloc_n g_malloc0_n g_strdup_printf g_strconcat "
        "g_build_filename g_path_get_basename g_path_get_dirname g_get_current_dir",
        "g_free",
        may_fail=False,
    ),
    _Resource("g_dir_open", "g_dir_close", "g_dir_read_name g_dir_rewind"),
    _Resource("g_timer_new", "g_timer_destroy", "g_timer_start g_timer_elapsed", may_fail=False),
)


def _models(resource: _Resource) -> list[UserModel]:
    family = resource.allocators.split()[0]
    allocator: Role = "allocator" if resource.may_fail else "infallible-allocator"
    allocator = "out-allocator" if resource.output else allocator
    roles: list[tuple[Role, str]] = [
        (allocator, resource.allocators.removeprefix("malloc")),
        ("deallocator", resource.deallocators),
        ("borrower", resource.borrowers),
    ]
    return [
        UserModel(name, role, resource.output if role == "out-allocator" else None, family=family)
        for role, names in roles
        for name in names.split()
    ]


MODELS: Final = [model for resource in _RESOURCES for model in _models(resource)]
