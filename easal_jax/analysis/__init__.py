"""Metrics, the attention index, their statistics and their figures."""

from typing import TYPE_CHECKING

from _affect_jax.lazy import lazy_exports

if TYPE_CHECKING:
    from easal_jax.analysis.attention import object_attention as object_attention
    from easal_jax.analysis.attention_report import analyse_attention as analyse_attention
    from easal_jax.analysis.attention_report import format_attention as format_attention
    from easal_jax.analysis.attention_report import write_attention as write_attention
    from easal_jax.analysis.comparison import compare as compare
    from easal_jax.analysis.comparison_report import format_comparison as format_comparison
    from easal_jax.analysis.comparison_report import write_comparison as write_comparison
    from easal_jax.analysis.drawing import draw_fixations as draw_fixations
    from easal_jax.analysis.evaluation import evaluate as evaluate
    from easal_jax.analysis.evaluation_report import format_evaluation as format_evaluation
    from easal_jax.analysis.evaluation_report import write_paper_table as write_paper_table
    from easal_jax.analysis.evaluation_report import write_scores as write_scores

__getattr__ = lazy_exports(
    __name__,
    {
        "analyse_attention": "attention_report",
        "compare": "comparison",
        "draw_fixations": "drawing",
        "evaluate": "evaluation",
        "format_attention": "attention_report",
        "format_comparison": "comparison_report",
        "format_evaluation": "evaluation_report",
        "object_attention": "attention",
        "write_attention": "attention_report",
        "write_comparison": "comparison_report",
        "write_paper_table": "evaluation_report",
        "write_scores": "evaluation_report",
    },
)
